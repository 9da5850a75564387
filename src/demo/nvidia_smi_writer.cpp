#include "demo/nvidia_smi_writer.h"

#include <fmt/core.h>

#include <algorithm>

namespace gputriage::demo {
namespace {

constexpr std::string_view kHeader =
    "timestamp, index, uuid, pci.bus_id, name, temperature.gpu, temperature.gpu.tlimit, temperature.memory, "
    "power.draw [W], enforced.power.limit [W], utilization.gpu [%], memory.used [MiB], memory.total [MiB], "
    "clocks.current.sm [MHz], clocks.max.sm [MHz], clocks_event_reasons.active\n";

// "2026/03/02 08:00:15"
std::string WholeSeconds(TimeNs time) {
  std::string text = FormatIsoTime(time).substr(0, 19);
  std::ranges::replace(text, '-', '/');
  std::ranges::replace(text, 'T', ' ');
  return text;
}

}  // namespace

std::string NvidiaSmiCsv(const NodeLog& log) {
  std::string text(kHeader);
  for (const Round& round : log.rounds) {
    const std::string time = WholeSeconds(round.time);
    for (std::size_t i = 0; i < round.gpus.size(); ++i) {
      const Gpu& gpu = log.node->gpus[i];
      const Reading& reading = round.gpus[i];
      const std::size_t delay_ms = 3 * i;  // the GPUs are asked one after another
      text += fmt::format(
          "{}.{:03}, {}, {}, {}, {}, {}, {}, {}, {:.2f} W, {:.2f} W, {} %, {} MiB, {} MiB, {} MHz, {} MHz, 0x{:016X}\n",
          time, delay_ms, gpu.index, gpu.uuid, gpu.pci, kGpuModel, reading.temp_c, kMaxOperatingTempC - reading.temp_c,
          reading.mem_temp_c, reading.power_w, log.node->power_limit_w, reading.util_pct, reading.mem_used_mib,
          kMemTotalMib, reading.sm_clock_mhz, kMaxSmClockMhz, reading.reasons);
    }
  }
  return text;
}

}  // namespace gputriage::demo
