#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/input.h"
#include "model/sample.h"

namespace gputriage::ingest {

// Notices a log whose times lost their seconds in a spreadsheet: every time is a whole minute, and a GPU has
// different readings at one of them. It stops looking at the first time that has seconds.
class MinuteWatch {
 public:
  void Add(std::span<const Sample> samples);
  void Report(io::Input& input) const;

 private:
  bool has_seconds_ = false;
  std::vector<Sample> latest_;  // by device
  std::uint64_t samples_ = 0;
  std::uint64_t crowded_samples_ = 0;  // those that differ from an earlier one of their minute
};

}  // namespace gputriage::ingest
