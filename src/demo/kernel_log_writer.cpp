#include "demo/kernel_log_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/random.h"

namespace gputriage::demo {
namespace {

constexpr double kBootS = 90;
constexpr double kFirstBootS = kHistoryStartS - 9 * kSecondsPerDay;

struct Message {
  double time_s = 0;
  std::string text;  // needs no escaping in JSON
};

// One boot's part of the log.
struct Boot {
  double booted_s = 0;
  Period logged;
};

std::string OrdinaryText(Random& random) {
  const std::uint64_t number = random.Below(60'000) + 2000;
  switch (random.Below(6)) {
    case 0:
      return fmt::format(
          "perf: interrupt took too long ({} > 2500), lowering kernel.perf_event_max_sample_rate to 50000",
          2501 + number % 900);
    case 1:
      return "mlx5_core 0000:0c:00.0 ibp12s0: Link up";
    case 2:
      return fmt::format("python3 ({}): drop_caches: 3", number);
    case 3:
      return fmt::format("EXT4-fs (loop{}): mounted filesystem with ordered data mode. Quota mode: none.", number % 8);
    case 4:
      return "nfs: server storage1 OK";
    default:
      return fmt::format("docker0: port 1(veth{:07x}) entered forwarding state", number * 4099);
  }
}

std::string XidText(int xid, Random& random) {
  const std::string process = fmt::format("pid={}, name=python3", random.Below(900'000) + 10'000);
  const std::string nobody = "pid='<unknown>', name=<unknown>";
  switch (xid) {
    case 13:
      return process + ", Graphics SM Warp Exception on (GPC 2, TPC 1, SM 0): Out Of Range Address";
    case 31:
      return process +
             ", Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS GPCCLIENT_T1_0 faulted @ 0x7f3a_5c000000. "
             "Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_READ";
    case 43:
      return process + ", Ch 00000008";
    case 48:
      return nobody +
             ", An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer at physAddr "
             "0x6c41f2a80 partition 3, subpartition 1.";
    case 63:
      return nobody + ", Row Remapper: New row (0x00000006c41f2a80) marked for remapping, reset gpu to activate.";
    case 79:
      return nobody + ", GPU has fallen off the bus.";
    case 94:
      return process + ", Contained: SM (0x1). RST: No, D-RST: No";
    default:
      return process +
             ", Timeout after 6s of waiting for RPC response from GSP! Expected function 76 (GSP_RM_CONTROL).";
  }
}

// `named` has the GPUs that the driver has introduced since it was loaded.
void AddError(const Node& node, const GpuError& error, std::set<int>& named, Random& random,
              std::vector<Message>& messages) {
  const auto present = std::ranges::find(node.gpus, error.slot, &Gpu::index);
  const Gpu& gpu = present != node.gpus.end() ? *present : node.lost_gpus.at(0);
  const std::string address = fmt::format("0000:{:02x}:00", std::stoi(gpu.pci.substr(9, 2), nullptr, 16));
  const auto print = [&](const std::string& text) { messages.push_back({error.time_s, "NVRM: " + text}); };
  if (named.insert(error.slot).second) print(fmt::format("GPU at PCI:{}: {}", address, gpu.uuid));
  print(fmt::format("Xid (PCI:{}): {}, {}", address, error.xid, XidText(error.xid, random)));
  if (error.xid == 79) print(fmt::format("GPU {}.0: GPU has fallen off the bus.", address));
}

std::vector<Message> MessagesOf(const Boot& boot, const History& history, const Node& node, Random& random) {
  std::vector<Message> messages;
  if (boot.logged.Contains(boot.booted_s)) {
    messages.push_back({boot.booted_s, "Linux version 5.15.0-119-generic (gcc 11.4.0) #129-Ubuntu SMP"});
    messages.push_back({boot.booted_s + 14, "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.90.07"});
  }
  for (double time_s = boot.logged.start_s + 20; time_s < boot.logged.end_s; time_s += random.Uniform(60, 4800)) {
    messages.push_back({time_s, OrdinaryText(random)});
  }
  messages.push_back({boot.logged.end_s, OrdinaryText(random)});
  std::set<int> named;
  for (const GpuError& error : history.errors) {
    if (error.host == node.host && boot.logged.Contains(error.time_s)) AddError(node, error, named, random, messages);
  }
  std::ranges::stable_sort(messages, {}, &Message::time_s);
  return messages;
}

std::vector<Boot> BootsOf(const Scenario& scenario, const History& history, const Node& node) {
  std::vector<Boot> boots = {{kFirstBootS, {kHistoryStartS, scenario.duration_s}}};
  for (const Downtime& downtime : history.downtimes) {
    if (downtime.host != node.host || downtime.is_open) continue;
    const double booted_s = downtime.period.end_s - kBootS;
    boots.back().logged.end_s = booted_s - 4 * kBootS;
    boots.push_back({booted_s, {booted_s, scenario.duration_s}});
  }
  return boots;
}

}  // namespace

std::string KernelLog(const Scenario& scenario, const History& history, const Node& node) {
  Random random(scenario.seed + 7919 * static_cast<std::uint64_t>(&node - scenario.nodes.data() + 1));
  std::string log;
  for (const Boot& boot : BootsOf(scenario, history, node)) {
    const std::uint64_t boot_id = random.Next();
    for (const Message& message : MessagesOf(boot, history, node, random)) {
      const TimeNs time = scenario.TimeAt(message.time_s);
      const std::string seconds = FormatIsoTime(time).substr(0, 19);
      if (node.collector == Collector::kPrometheus) {
        log += fmt::format(R"({{"__REALTIME_TIMESTAMP":"{}","_BOOT_ID":"{:016x}{:016x}","_HOSTNAME":"{}",)"
                           R"("_TRANSPORT":"kernel","SYSLOG_IDENTIFIER":"kernel","MESSAGE":"{}"}})",
                           time / 1000, boot_id, ~boot_id, node.host, message.text);
      } else if (node.collector == Collector::kDcgmExporter) {
        log += fmt::format("{}+0000 {} kernel: {}", seconds, node.host, message.text);
      } else {
        log += fmt::format("{}.{:06}+00:00 {} kernel: [{:12.6f}] {}", seconds, time % kNsPerSecond / 1000, node.host,
                           message.time_s - boot.booted_s, message.text);
      }
      log += '\n';
    }
  }
  return log;
}

}  // namespace gputriage::demo
