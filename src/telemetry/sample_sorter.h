#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/temporary_file.h"
#include "telemetry/sample_router.h"

namespace gputriage::telemetry {

// Sorts any number of samples by time in bounded memory, through a temporary file. Equal times keep their order.
class SampleSorter {
 public:
  static constexpr std::size_t kDefaultMemoryBytes = std::size_t{16} << 20;

  explicit SampleSorter(std::size_t memory_bytes = kDefaultMemoryBytes) : memory_bytes_(memory_bytes) {}

  void Add(std::span<const Sample> samples);
  void Drain(const SampleConsumer& consume) &&;

 private:
  struct Entry {
    TimeNs time;
    std::size_t offset;
  };

  void SortEntries();
  void Spill();
  void MergeRuns(const std::function<void(const char*)>& emit) const;

  std::size_t memory_bytes_;
  std::string packed_;  // each sample with only the values that it has
  std::vector<Entry> entries_;
  std::unique_ptr<io::TemporaryFile> file_;
  std::vector<std::uint64_t> run_ends_;
};

}  // namespace gputriage::telemetry
