#pragma once

#include <vector>

#include "model/interval.h"

namespace gputriage::sources::kernel {

// When one host was heard from in one file.
class Activity {
 public:
  // `routine` is for lines that show a log kept whole: a file of picked errors is silent whenever all is well.
  void Add(TimeNs time, bool routine);

  // Split at long silences. Where lines were sampled, an end that chance alone keeps from the file's is moved there.
  std::vector<Interval> Covered(Interval file, bool sampled) const;

 private:
  std::vector<Interval> hours_;  // first and last line of each busy hour
  std::size_t lines_ = 0;
  std::size_t routine_hours_ = 0;
  bool hour_is_routine_ = false;
};

}  // namespace gputriage::sources::kernel
