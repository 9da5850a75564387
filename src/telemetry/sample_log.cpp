#include "telemetry/sample_log.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "telemetry/sample_blend.h"

// A round is the change in its step of time and its number of samples. A sample is its device, with a flag if its
// fields and reasons follow, and then the change in each field. All are variable-length numbers.
namespace gputriage::telemetry {
namespace {

// Every host of a file has a chunk open.
constexpr std::size_t kChunkBytes = std::size_t{8} << 10;
constexpr std::size_t kLongestNumberBytes = 10;
constexpr std::size_t kLongestSampleBytes = (kMetricCount + 4) * kLongestNumberBytes;

// Most numbers take one byte or two, in no order that a processor could predict, so those go without a branch.
[[gnu::always_inline]] inline void PutNumber(char*& at, std::uint64_t number) {
  for (; number >= 0x4000; number >>= 7) *at++ = static_cast<char>(number | 0x80);
  const unsigned has_second = number >= 0x80 ? 1 : 0;
  at[0] = static_cast<char>(number | has_second << 7);
  at[1] = static_cast<char>(number >> 7);
  at += 1 + has_second;
}

// It may read kLongestNumberBytes, whatever they hold.
[[gnu::always_inline]] inline std::uint64_t TakeNumber(const char*& at) {
  const std::uint64_t first = static_cast<std::uint8_t>(at[0]);
  const std::uint64_t has_second = first >> 7;
  const std::uint64_t second = static_cast<std::uint8_t>(at[1]) & (0 - has_second);
  at += 1 + has_second;
  std::uint64_t number = (first & 0x7f) | (second & 0x7f) << 7;
  bool goes_on = second >= 0x80;
  for (int shift = 14; goes_on && shift < 64; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(*at++);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    goes_on = byte >= 0x80;
  }
  return number;
}

// Small changes of either sign become small numbers. Both wrap around, so damaged bytes cannot overflow.
std::uint64_t ChangeOf(std::int64_t from, std::int64_t to) {
  const std::uint64_t change = static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
  return change << 1 ^ (0 - (change >> 63));
}

std::int64_t Changed(std::int64_t from, std::uint64_t change) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(from) + (change >> 1 ^ (0 - (change & 1))));
}

[[noreturn]] void FailDamagedSamples() { throw InputError("the samples of a shard are damaged. Write it again."); }

}  // namespace

void SampleLog::Renumber(std::span<const std::uint32_t> new_numbers) {
  for (SampleChunk& chunk : chunks) {
    for (std::uint32_t& device : chunk.devices) device = new_numbers[device];
  }
}

inline char* SampleLogWriter::Room() {
  constexpr std::size_t kGrowthBytes = kChunkBytes / 4;
  if (bytes_.size() < used_ + kLongestSampleBytes) {
    bytes_.reserve(bytes_.size() + std::max(kGrowthBytes, used_ / 4));
    bytes_.resize(bytes_.capacity());
  }
  return bytes_.data() + used_;
}

void SampleLogWriter::StartRound(TimeNs time, std::size_t samples, std::size_t devices) {
  if (used_ >= kChunkBytes) CloseChunk();
  if (used_ == 0) first_time_ = time;
  latest_.resize(devices);
  char* at = Room();
  PutNumber(at, ChangeOf(step_ns_, time - time_));
  PutNumber(at, samples);
  step_ns_ = time - std::exchange(time_, time);
  used_ = static_cast<std::size_t>(at - bytes_.data());
}

void SampleLogWriter::Add(std::size_t device, const Sample& sample) {
  LoggedSample& latest = latest_[device];
  char* at = Room();
  const bool is_new = sample.present != latest.present || sample.reasons != latest.reasons ||
                      sample.reasons_known != latest.reasons_known;
  PutNumber(at, device * 2 + (is_new ? 1 : 0));
  if (is_new) {
    PutNumber(at, latest.present = sample.present);
    PutNumber(at, latest.reasons = sample.reasons);
    PutNumber(at, latest.reasons_known = sample.reasons_known);
  }
  ForEachBit(sample.present, [&](std::size_t i) {
    const auto steps =
        static_cast<std::int64_t>(sample.values[i] * kLoggedStepsPerUnit + std::copysign(0.5, sample.values[i]));
    PutNumber(at, ChangeOf(std::exchange(latest.steps[i], steps), steps));
  });
  used_ = static_cast<std::size_t>(at - bytes_.data());
}

void SampleLogWriter::CloseChunk() {
  SampleChunk& chunk =
      log_.chunks.emplace_back(SampleChunk{.bytes = StoredBytes({bytes_.data(), used_}), .first_time = first_time_});
  chunk.devices.resize(latest_.size());
  std::iota(chunk.devices.begin(), chunk.devices.end(), 0);
  used_ = 0;
  time_ = step_ns_ = 0;
  latest_.clear();
}

SampleLog SampleLogWriter::Finish() && {
  if (used_ > 0) CloseChunk();
  return std::move(log_);
}

SampleLogReader::SampleLogReader(const SampleLog& log, std::size_t devices, std::optional<TimeNs> from)
    : log_(log), latest_(devices) {
  while (from && next_chunk_ + 1 < log.chunks.size() &&
         log.chunks[next_chunk_ + 1].first_time + log.chunks[next_chunk_ + 1].shift_ns < *from)
    ++next_chunk_;
}

bool SampleLogReader::Next() {
  members_.clear();
  while (at_ == end_) {
    if (next_chunk_ == log_.chunks.size()) return false;
    chunk_ = &log_.chunks[next_chunk_++];
    chunk_->bytes.ReadInto(bytes_);
    bytes_.append(kLongestSampleBytes, '\0');  // so that the end is looked for only after each sample
    at_ = bytes_.data();
    end_ = at_ + bytes_.size() - kLongestSampleBytes;
    time_ = step_ns_ = 0;
    std::ranges::fill(latest_, LoggedSample());
    fields_.assign(latest_.size(), 0);
  }
  const char* at = at_;
  step_ns_ = Changed(step_ns_, TakeNumber(at));
  if (__builtin_add_overflow(time_, step_ns_, &time_)) FailDamagedSamples();
  const Metric* const renamed = log_.fields.empty() ? nullptr : log_.fields.data();
  const std::size_t field_count = renamed == nullptr ? kMetricCount : log_.fields.size();
  const auto metric_of = [renamed](std::size_t field) { return renamed == nullptr ? field : Index(renamed[field]); };
  for (std::uint64_t samples = TakeNumber(at); samples > 0; --samples) {
    if (at >= end_) FailDamagedSamples();
    const std::uint64_t head = TakeNumber(at);
    if (head / 2 >= chunk_->devices.size()) FailDamagedSamples();
    const std::uint32_t device = members_.emplace_back(chunk_->devices[head / 2]);
    LoggedSample& latest = latest_[device];
    if (head % 2 == 1) {
      const std::uint64_t fields = TakeNumber(at);
      if (static_cast<std::size_t>(std::bit_width(fields)) > std::min(field_count, kMetricCount)) FailDamagedSamples();
      fields_[device] = static_cast<MetricSet>(fields);
      latest.present = 0;
      ForEachBit(fields_[device],
                 [&](std::size_t field) { latest.present |= Bit(static_cast<Metric>(metric_of(field))); });
      latest.reasons = static_cast<std::uint16_t>(TakeNumber(at));
      latest.reasons_known = static_cast<std::uint16_t>(TakeNumber(at));
    }
    for (MetricSet rest = fields_[device]; rest != 0; rest &= rest - 1) {
      std::int64_t& steps = latest.steps[metric_of(static_cast<std::size_t>(std::countr_zero(rest)))];
      steps = Changed(steps, TakeNumber(at));
    }
  }
  if (at > end_) FailDamagedSamples();
  at_ = at;
  return true;
}

}  // namespace gputriage::telemetry
