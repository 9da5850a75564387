#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "model/sample_sink.h"

namespace gputriage::sources {

// What the two dmon tools share: rows that name a GPU by its index and come in rounds.
class DmonRounds {
 public:
  explicit DmonRounds(SampleSink& sink) : sink_(sink) {}

  // An empty sample of that GPU, timed by the number of its round. A GPU that comes again starts the next round.
  Sample Begin(int index, std::string_view model = {});

 private:
  struct Gpu {
    DeviceId device = 0;
    TimeNs last_round = -1;
  };

  SampleSink& sink_;
  std::map<int, Gpu> gpus_;
  TimeNs round_ = 0;
};

std::optional<int> ParseGpuIndex(std::string_view word);

// The text from the first word to the last, which are views of one line.
std::string_view Spanning(std::string_view first, std::string_view last);

}  // namespace gputriage::sources
