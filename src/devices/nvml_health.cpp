#include <algorithm>

#include "devices/nvml_queries.h"

namespace gputriage::devices::nvml {
namespace {

template <typename Entry>
std::optional<std::vector<unsigned>> ListProcesses(const Function<Device, unsigned*, Entry*>& list, Device device) {
  constexpr unsigned kSpare = 64;  // more may start between two calls
  unsigned count = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    count += kSpare;
    std::vector<Entry> entries(count);
    const Status status = list(device, &count, entries.data());
    if (status == kInsufficientSize) continue;
    if (status != kSuccess) break;
    std::vector<unsigned> ids(std::min<std::size_t>(count, entries.size()));
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = entries[i].id;
    return ids;
  }
  return std::nullopt;
}

void ReadMemoryHealth(const Api& api, Device device, GpuHealth& health) {
  health.ecc_corrected = Ask<unsigned long long>(api.ecc_errors, device, kCorrected, kSinceDriverLoad);
  health.ecc_uncorrected = Ask<unsigned long long>(api.ecc_errors, device, kUncorrected, kSinceDriverLoad);
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (api.remapped_rows(device, &corrected, &uncorrected, &pending, &failed) == kSuccess) {
    health.remapped_rows_corrected = corrected;
    health.remapped_rows_uncorrected = uncorrected;
    health.remap_pending = pending != 0;
    health.remap_failed = failed != 0;
  } else if (api.retirement_pending(device, &pending) == kSuccess) {
    health.remap_pending = pending != 0;
  }
}

// A link that sleeps to save power is not active, and not down either.
bool IsAsleep(const Api& api, Device device, unsigned link) {
  FieldValue state{.field = kNvlinkStateField, .scope = link, .status = kNotSupported};
  return api.fields(device, 1, &state) == kSuccess && Decode(state) == kNvlinkAsleep;
}

void ReadLinks(const Api& api, Device device, GpuHealth& health) {
  health.pcie_generation = Ask<unsigned>(api.pcie_generation, device);
  health.pcie_max_generation = Ask<unsigned>(api.pcie_max_generation, device);
  health.pcie_width = Ask<unsigned>(api.pcie_width, device);
  health.pcie_max_width = Ask<unsigned>(api.pcie_max_width, device);
  health.pcie_replays = Ask<unsigned>(api.pcie_replays, device);
  for (unsigned link = 0; link < kMostNvlinks; ++link) {
    const auto active = Ask<unsigned>(api.nvlink_active, device, link);
    if (!active) continue;
    health.nvlinks = health.nvlinks.value_or(0) + 1;
    health.nvlinks_active = health.nvlinks_active.value_or(0) + (*active != 0 || IsAsleep(api, device, link) ? 1 : 0);
  }
}

}  // namespace

GpuHealth ReadHealth(const Api& api, Device device) {
  GpuHealth health;
  health.lost = ReadSensors(api, device, {}).lost;
  unsigned mig = 0;
  unsigned pending_mig = 0;
  if (api.mig_mode(device, &mig, &pending_mig) == kSuccess) health.mig_enabled = mig != 0;
  // Asked even of a lost GPU: one that needs a reset may still say why.
  ReadMemoryHealth(api, device, health);
  ReadLinks(api, device, health);
  health.process_ids = ListProcesses(api.processes, device);
  if (!health.process_ids) health.process_ids = ListProcesses(api.old_processes, device);
  return health;
}

}  // namespace gputriage::devices::nvml

void gputriage::devices::GpuHealth::AddTo(Sample& sample) const {
  const auto put = [&](Metric metric, const auto& value) {
    if (value) sample.Set(metric, static_cast<double>(*value));
  };
  put(Metric::kEccCorrected, ecc_corrected);
  put(Metric::kEccUncorrected, ecc_uncorrected);
  put(Metric::kUncorrectedRemaps, remapped_rows_uncorrected);
  put(Metric::kRepairPending, remap_pending);
  put(Metric::kRemapFailed, remap_failed);
  put(Metric::kPcieReplays, pcie_replays);
  put(Metric::kPcieGeneration, pcie_generation);
  put(Metric::kPcieMaxGeneration, pcie_max_generation);
  put(Metric::kPcieWidth, pcie_width);
  put(Metric::kPcieMaxWidth, pcie_max_width);
  // A card with a bridge may use only some of its links, and one without uses none.
  if (nvlinks && nvlinks_active && 3 * *nvlinks_active > 2 * *nvlinks)
    sample.Set(Metric::kNvlinksDown, *nvlinks - *nvlinks_active);
}
