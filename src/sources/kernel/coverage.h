#pragma once

#include <utility>
#include <vector>

#include "base/time.h"

namespace gputriage::sources::kernel {

using Stretch = std::pair<TimeNs, TimeNs>;

// In order, with those that are at most `bridged_ns` apart made one.
std::vector<Stretch> JoinStretches(std::vector<Stretch> stretches, TimeNs bridged_ns);

// When one host was heard from in one file.
class Activity {
 public:
  // `routine` is for lines that show a log kept whole: a file of picked errors is silent whenever all is well.
  void Add(TimeNs time, bool routine);

  // Split at long silences. Where lines were sampled, an end that chance alone keeps from the file's is moved there.
  std::vector<Stretch> Covered(Stretch file, bool sampled) const;

 private:
  std::vector<Stretch> hours_;  // first and last line of each busy hour
  std::size_t lines_ = 0;
  std::size_t routine_hours_ = 0;
  bool hour_is_routine_ = false;
};

}  // namespace gputriage::sources::kernel
