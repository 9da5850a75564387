#include "telemetry/sample_sorter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <queue>
#include <utility>

#include "telemetry/sample_blend.h"

namespace gputriage::telemetry {
namespace {

constexpr std::size_t kHeadBytes = offsetof(Sample, values);
constexpr std::size_t kRunBufferBytes = std::size_t{32} << 10;
constexpr std::size_t kBatchSamples = 1024;

template <typename Field>
Field FieldAt(const char* packed, std::size_t offset) {
  Field field;
  std::memcpy(&field, packed + offset, sizeof field);
  return field;
}

std::size_t PackedBytes(const char* packed) {
  return kHeadBytes + sizeof(double) * std::popcount(FieldAt<MetricSet>(packed, offsetof(Sample, present)));
}

void Pack(const Sample& sample, std::string& packed) {
  std::array<char, sizeof(Sample)> bytes;
  std::memcpy(bytes.data(), &sample, kHeadBytes);
  std::size_t size = kHeadBytes;
  ForEachBit(sample.present, [&](std::size_t i) {
    std::memcpy(&bytes[size], &sample.values[i], sizeof(double));
    size += sizeof(double);
  });
  packed.append(bytes.data(), size);
}

void Unpack(const char* packed, Sample& sample) {
  std::memcpy(static_cast<void*>(&sample), packed, kHeadBytes);
  std::size_t offset = kHeadBytes;
  ForEachBit(sample.present, [&](std::size_t i) {
    sample.values[i] = FieldAt<double>(packed, offset);
    offset += sizeof(double);
  });
}

// Reads one sorted run back.
class RunCursor {
 public:
  RunCursor(const io::TemporaryFile& file, std::uint64_t begin, std::uint64_t end)
      : file_(&file), next_(begin), end_(end) {
    Refill();
  }

  bool Done() const { return at_ == buffer_.size(); }
  const char* Packed() const { return &buffer_[at_]; }
  TimeNs Time() const { return FieldAt<TimeNs>(Packed(), offsetof(Sample, time)); }
  void Advance() {
    at_ += PackedBytes(Packed());
    if (buffer_.size() - at_ < sizeof(Sample) && next_ < end_) Refill();
  }

 private:
  void Refill() {
    buffer_.erase(0, at_);
    at_ = 0;
    const std::size_t added = std::min<std::uint64_t>(kRunBufferBytes, end_ - next_);
    buffer_.resize(buffer_.size() + added);
    file_->ReadAt(next_, &buffer_[buffer_.size() - added], added);
    next_ += added;
  }

  const io::TemporaryFile* file_;
  std::uint64_t next_;
  std::uint64_t end_;
  std::string buffer_;
  std::size_t at_ = 0;
};

}  // namespace

void SampleSorter::Add(std::span<const Sample> samples) {
  for (const Sample& sample : samples) {
    entries_.push_back({sample.time, packed_.size()});
    Pack(sample, packed_);
    if (packed_.size() + entries_.size() * sizeof(Entry) >= memory_bytes_) Spill();
  }
}

void SampleSorter::SortEntries() {
  std::stable_sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) { return a.time < b.time; });
}

void SampleSorter::Spill() {
  if (!file_) file_ = std::make_unique<io::TemporaryFile>();
  SortEntries();
  std::string chunk;
  for (const Entry& entry : entries_) {
    chunk.append(packed_, entry.offset, PackedBytes(&packed_[entry.offset]));
    if (chunk.size() >= 8 * kRunBufferBytes) {
      file_->Append(chunk);
      chunk.clear();
    }
  }
  file_->Append(chunk);
  run_ends_.push_back(file_->SizeBytes());
  packed_.clear();
  entries_.clear();
}

void SampleSorter::MergeRuns(const std::function<void(const char*)>& emit) const {
  using Head = std::pair<TimeNs, std::size_t>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  std::vector<RunCursor> runs;
  for (std::size_t i = 0; i < run_ends_.size(); ++i) {
    runs.emplace_back(*file_, i == 0 ? 0 : run_ends_[i - 1], run_ends_[i]);
    if (!runs[i].Done()) heads.emplace(runs[i].Time(), i);
  }
  while (!heads.empty()) {
    const auto [time, i] = heads.top();
    heads.pop();
    for (; !runs[i].Done() && runs[i].Time() == time; runs[i].Advance()) emit(runs[i].Packed());
    if (!runs[i].Done()) heads.emplace(runs[i].Time(), i);
  }
}

void SampleSorter::Drain(const SampleConsumer& consume) && {
  std::vector<Sample> batch(kBatchSamples);
  std::size_t filled = 0;
  const auto emit = [&](const char* packed) {
    Unpack(packed, batch[filled++]);
    if (filled == batch.size()) consume({batch.data(), std::exchange(filled, 0)});
  };
  if (file_) {
    Spill();
    MergeRuns(emit);
  } else {
    SortEntries();
    for (const Entry& entry : entries_) emit(&packed_[entry.offset]);
  }
  consume({batch.data(), filled});
}

}  // namespace gputriage::telemetry
