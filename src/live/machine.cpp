
#include <fstream>

#include "base/text.h"
#include "io/environment.h"
#include "live/run_details.h"

namespace gputriage::live {
namespace {

constexpr double kMostIdleUtilPct = 2;

std::string CpuModel() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) return std::string(Trim(std::string_view(line).substr(line.find(':') + 1)));
  }
  return "";
}

}  // namespace

RunDetails DescribeMachine(const devices::Nvml& nvml) {
  RunDetails details{.host = io::LocalHostName(), .gpus = nvml.Gpus()};
  details.facts.setup = {{"cpu", CpuModel()}, {"driver", nvml.DriverVersion()}};
  std::erase_if(details.facts.setup, [](const auto& entry) { return entry.second.empty(); });
  for (std::size_t gpu = 0; gpu < details.gpus.size(); ++gpu) details.latest_health.push_back(nvml.Health(gpu));
  details.result.health_at_start = details.latest_health;
  return details;
}

std::optional<double> IdleGpuPowerW(const devices::Nvml& nvml, const std::vector<devices::GpuHealth>& health) {
  double total_w = 0;
  for (std::size_t gpu = 0; gpu < health.size(); ++gpu) {
    const Sample sample = nvml.Read(gpu).sample;
    const auto& processes = health[gpu].process_ids;
    // Under MIG there is no utilisation, and only the list of processes tells.
    const bool idle = sample.Has(Metric::kUtilPct) ? sample.Get(Metric::kUtilPct) <= kMostIdleUtilPct
                                                   : processes && processes->empty();
    if (!idle || !sample.Has(Metric::kPowerW)) return std::nullopt;
    total_w += sample.Get(Metric::kPowerW);
  }
  return total_w / static_cast<double>(health.size());
}

}  // namespace gputriage::live
