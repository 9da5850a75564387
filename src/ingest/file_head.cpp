#include "ingest/file_head.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace gputriage::ingest {
namespace {

// Readers open paths, and $TMPDIR may be read-only.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("gputriage", MFD_CLOEXEC)) {}
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  // Returns the path.
  std::string Hold(std::string_view text) const {
    if (write(descriptor_, text.data(), text.size()) != std::ssize(text))
      throw SystemError("Cannot hold the start of a file in memory.");
    return "/proc/self/fd/" + std::to_string(descriptor_);
  }

 private:
  int descriptor_;
};

class CardList final : public SampleSink {
 public:
  DeviceId Gpu(std::string_view host, const GpuIdentity& gpu) override {
    if (gpu.uuid.empty() && gpu.serial.empty()) return 0;
    std::vector<GpuIdentity>& cards = cards_by_host_[std::string(host)];
    const auto is_known = [&](const GpuIdentity& card) { return InSameSlot(card, gpu) || card.SameGpu(gpu); };
    if (std::ranges::none_of(cards, is_known)) cards.push_back(gpu);
    return 0;
  }
  DeviceId Node(std::string_view /*host*/) override { return 0; }
  void Add(std::span<Sample> samples) override {
    if (!first_time_ && !samples.empty()) first_time_ = samples.front().time;
  }

  std::vector<HostHead> Heads() const {
    std::vector<HostHead> heads;
    heads.reserve(cards_by_host_.size());
    for (const auto& [host, cards] : cards_by_host_) heads.push_back({host, cards, first_time_.value_or(0)});
    return heads;
  }

 private:
  std::map<std::string, std::vector<GpuIdentity>> cards_by_host_;
  std::optional<TimeNs> first_time_;
};

}  // namespace

std::vector<HostHead> ReadHostHeads(const InputFile& file) {
  CardList cards;
  try {
    std::string head = file.Open().Head();
    const std::string lower = ToLower(head + Join(file.options.columns, ","));
    if (!Contains(lower, "uuid") && !Contains(lower, "serial") && !Contains(lower, "gpu-")) return {};
    const bool is_cut = head.size() >= io::kProbeBytes;
    if (const std::size_t end = head.rfind('\n'); is_cut && end != std::string::npos) head.resize(end + 1);
    io::ReadOptions options = file.options;
    options.strict = false;
    if (options.date_order == DateOrder::kUnknown) options.date_order = DateOrder::kDayFirst;
    const MemoryFile copy;
    io::Input input(file.name, is_cut ? copy.Hold(head) : file.path, options);
    file.format->telemetry->read(input, cards);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it is the cut, or is reported when the file is read
  }
  return cards.Heads();
}

bool InSameSlot(const GpuIdentity& a, const GpuIdentity& b) {
  return !a.pci.empty() && !b.pci.empty() ? a.pci == b.pci : a.index && a.index == b.index;
}

}  // namespace gputriage::ingest
