#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// When each name was in use, by the kernel logs and the schedulers. It reads those at the first question, which most
// runs never ask.
class HostLives {
 public:
  explicit HostLives(std::span<const InputFile> files) : files_(files) {}

  // Whether one source knew both names at the same time.
  bool Overlap(const std::string& one, const std::string& other);

 private:
  enum Source { kKernel, kSlurm, kKubernetes, kSourceCount };
  using Life = std::array<std::optional<Interval>, kSourceCount>;

  std::map<std::string, Life> Read() const;

  std::span<const InputFile> files_;
  std::optional<std::map<std::string, Life>> lives_;  // by short name
};

}  // namespace gputriage::ingest
