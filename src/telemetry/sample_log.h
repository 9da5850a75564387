#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/sample.h"
#include "telemetry/stored_bytes.h"

namespace gputriage::telemetry {

// Consecutive rounds, each reading as its difference from the one before. A chunk can be read by itself.
struct SampleChunk {
  StoredBytes bytes;
  std::vector<std::uint32_t> devices;  // the track's device for each of the chunk's own numbers
  TimeNs first_time = 0;               // before the shift
  TimeNs shift_ns = 0;
};

// Every sample of a track in time order, to a hundredth of each unit, in a byte or two for each reading.
struct SampleLog {
  std::vector<SampleChunk> chunks;
  // The metric behind each of the chunks' fields, for a log that another release wrote. Empty: the order of Metric.
  std::vector<Metric> fields;

  // `new_numbers` has an entry for each present device number.
  void Renumber(std::span<const std::uint32_t> new_numbers);
};

inline constexpr double kLoggedStepsPerUnit = 100;

// A device's latest sample as a chunk holds it.
struct LoggedSample {
  MetricSet present = 0;
  std::uint16_t reasons = 0;
  std::uint16_t reasons_known = 0;
  std::array<std::int64_t, kMetricCount> steps{};

  double Value(std::size_t metric) const { return static_cast<double>(steps[metric]) * (1 / kLoggedStepsPerUnit); }
  double Get(Metric metric) const { return Value(Index(metric)); }
  bool Has(Metric metric) const { return (present & Bit(metric)) != 0; }
};

class SampleLogWriter {
 public:
  // Add must then be called `samples` times. `devices` is the number that the track has so far.
  void StartRound(TimeNs time, std::size_t samples, std::size_t devices);
  void Add(std::size_t device, const Sample& sample);
  SampleLog Finish() &&;

 private:
  char* Room();  // for one more sample
  void CloseChunk();

  SampleLog log_;
  std::vector<char> bytes_;
  std::size_t used_ = 0;
  TimeNs first_time_ = 0;
  TimeNs time_ = 0;
  TimeNs step_ns_ = 0;
  std::vector<LoggedSample> latest_;
};

// Gives a log back round by round. Throws InputError for damaged bytes.
class SampleLogReader {
 public:
  // Starts at some round before `from`, or at the first.
  SampleLogReader(const SampleLog& log, std::size_t devices, std::optional<TimeNs> from = {});

  bool Next();
  TimeNs Time() const { return time_ + chunk_->shift_ns; }
  std::span<const std::uint32_t> Members() const { return members_; }
  const LoggedSample& operator[](std::size_t device) const { return latest_[device]; }

 private:
  const SampleLog& log_;
  const SampleChunk* chunk_ = nullptr;
  std::size_t next_chunk_ = 0;
  std::string bytes_;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  TimeNs time_ = 0;
  TimeNs step_ns_ = 0;
  std::vector<std::uint32_t> members_;
  std::vector<LoggedSample> latest_;
  std::vector<MetricSet> fields_;  // of each device's latest sample, as the chunk numbers them
};

}  // namespace gputriage::telemetry
