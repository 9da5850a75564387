#include "ingest/gpu_census.h"

#include <utility>
#include <vector>

#include "base/limits.h"

namespace gputriage::ingest {
namespace {

constexpr std::size_t kGpusBeforeCensus = 1 << 15;
// Where a file gives one long series after another, counting would read all of it twice.
constexpr std::size_t kLongSeriesSamples = 100;

struct NoMoreGpus {};

class Census final : public SampleSink {
 public:
  explicit Census(const io::Input& input) : input_(input) {}

  DeviceId Gpu(std::string_view host, const GpuIdentity& gpu) override {
    const std::hash<std::string_view> hash;
    const std::string& name = gpu.uuid.empty() ? gpu.pci : gpu.uuid;
    if (Insert(hash(host) * 3 + (name.empty() ? gpu.index.value_or(-1) : hash(name)))) {
      samples_since_new_ = 0;
      if (++gpus_ > kMaxGpus)
        input_.Fail(0, "there are more than a million GPUs, which is the limit", "", "Check what names the GPU.");
    }
    return 0;
  }
  DeviceId Node(std::string_view /*host*/) override { return 0; }
  bool ExpectsNamesAgain() const override { return false; }

  void Add(std::span<Sample> samples) override {
    constexpr std::size_t kQuietRounds = 4;
    samples_since_new_ += samples.size();
    if (gpus_ > kGpusBeforeCensus && samples_since_new_ > kQuietRounds * gpus_) throw NoMoreGpus();
  }

 private:
  // Open addressing: a std::unordered_set would take longer than the reading.
  bool Insert(std::uint64_t key) {
    key = key * 2 + 1;
    std::size_t slot = (key * 0x9e3779b97f4a7c15 >> 32) % keys_.size();
    while (keys_[slot] != 0 && keys_[slot] != key) slot = (slot + 1) % keys_.size();
    return std::exchange(keys_[slot], key) == 0;
  }

  const io::Input& input_;
  std::vector<std::uint64_t> keys_ = std::vector<std::uint64_t>(2 * kMaxGpus);
  std::size_t gpus_ = 0;
  std::size_t samples_since_new_ = 0;
};

}  // namespace

bool NeedsCensus(std::size_t devices, std::size_t samples) {
  return devices > kMaxGpus || (devices > kGpusBeforeCensus && samples < kLongSeriesSamples * devices);
}

void RefuseTooManyGpus(const InputFile& file) {
  if (file.format->detect == nullptr) return;  // a server, which is not asked twice
  io::Input input = file.Open();
  Census census(input);
  try {
    file.format->telemetry->read(input, census);
  } catch (const NoMoreGpus&) {  // NOLINT(bugprone-empty-catch): the count is complete
  }
}

}  // namespace gputriage::ingest
