#include "diagnose/cluster/files.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <string>

#include "base/time.h"

namespace gputriage::test::cluster {
namespace {

// In UTC, without a zone, as sacct writes it.
std::string Date(int second) { return FormatIsoTime((kStartEpochS + second) * kNsPerSecond).substr(0, 19); }

int PciBus(int gpu) { return 0x18 + 0x11 * (gpu % kGpusPerHost); }

std::string Inventory() {
  std::string text = "node,gpus,model,rack\n";
  for (int gpu = 0; gpu < kGpus; gpu += kGpusPerHost) {
    text += fmt::format("{},{},H100,{}\n", HostName(gpu), kGpusPerHost, RackName(gpu));
  }
  return text;
}

std::string Sacct(const Plan& plan) {
  std::string text = "JobID|State|ExitCode|Start|End|ElapsedRaw|NodeList|AllocTRES\n";
  int number = 0;
  for (const Job& job : plan.jobs) {
    const int host = job.first_gpu / kGpusPerHost + 1;
    const bool on_two = job.gpus > kGpusPerHost;
    text += fmt::format("{}|{}|{}|{}|{}|{}|{}|gres/gpu={},node={}\n", JobId(number++),
                        job.failed ? "FAILED" : "COMPLETED", job.failed ? "1:0" : "0:0", Date(60 * job.start_minute),
                        Date(60 * job.end_minute), 60 * (job.end_minute - job.start_minute),
                        on_two ? fmt::format("node[{:02}-{:02}]", host, host + 1) : HostName(job.first_gpu), job.gpus,
                        on_two ? 2 : 1);
  }
  return text;
}

std::string XidText(int xid) {
  static const std::map<int, std::string> kTexts = {
      {13, "Graphics SM Warp Exception on (GPC 1, TPC 0, SM 0): Out Of Range Address"},
      {31, "Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS GPCCLIENT_T1_0 faulted @ 0x7f00_00000000"},
      {48, "An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer at partition 2"},
      {74, "NVLink: fatal error detected on link 3(0x0, 0x0, 0x10000, 0x0, 0x0, 0x0, 0x0)"},
      {95, "Uncontained: FBHUB. RST: Yes, D-RST: No"},
      {119, "Timeout after 6s of waiting for RPC response from GPU0 GSP! Expected function 76 (GSP_RM_CONTROL)"}};
  return kTexts.at(xid);
}

std::string Syslog(const Plan& plan) {
  std::multimap<int, std::string> lines;
  const auto add = [&](int second, int gpu, const std::string& message) {
    lines.emplace(second, fmt::format("{}+00:00 {} kernel: {}\n", Date(second), HostName(gpu), message));
  };
  const auto add_xid = [&](int second, int gpu, int xid) {
    add(second, gpu,
        fmt::format("NVRM: Xid (PCI:0000:{:02x}:00): {}, pid=5120, name=python3, {}", PciBus(gpu), xid, XidText(xid)));
  };
  for (int gpu = 0; gpu < kGpus; gpu += kGpusPerHost) {
    for (int minute = 0; minute <= kMinutes; minute += 30) add(60 * minute, gpu, "nfs: server home OK");
  }
  for (const Job& job : plan.jobs) {
    if (job.xid == 13 || job.xid == 31) add_xid(60 * job.end_minute - 8, job.first_gpu, job.xid);
  }
  for (const Problem& problem : plan.problems) {
    if (problem.trouble == Trouble::kFatalXid)
      add_xid(60 * problem.onset_minute - 8, problem.gpu, plan.jobs[problem.job].xid);
    if (problem.trouble == Trouble::kWorkerLink) add_xid(60 * problem.onset_minute + 20, problem.gpu, 74);
  }
  std::string text;
  for (const auto& [second, line] : lines) text += line;
  return text;
}

}  // namespace

void WriteRecords(const Plan& plan, const ScratchDir& dir) {
  dir.Write("inventory.csv", Inventory());
  dir.Write("sacct.txt", Sacct(plan));
  dir.Write("syslog", Syslog(plan));
  int number = 0;
  for (const Job& job : plan.jobs) {
    if (job.trace) WriteGpuJob(*job.trace, dir.Path("traces/job-" + JobId(number)));
    ++number;
  }
}

void WriteTelemetry(const std::vector<Sample>& samples, Counters counters, const ScratchDir& dir) {
  const bool with_reasons = counters == Counters::kWithReasons;
  std::string text =
      "timestamp,Hostname,gpu,UUID,pci_bus_id,modelName,DCGM_FI_DEV_GPU_TEMP,DCGM_FI_DEV_POWER_USAGE,"
      "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_SM_CLOCK,DCGM_FI_DEV_FB_USED";
  text += with_reasons
              ? ",DCGM_FI_DEV_CLOCKS_EVENT_REASONS,DCGM_FI_DEV_ENFORCED_POWER_LIMIT,DCGM_FI_DEV_SLOWDOWN_TEMP\n"
              : "\n";
  std::vector<std::string> labels;
  labels.reserve(kGpus);
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    labels.push_back(
        fmt::format("{},{},GPU-{:08x}-0000-4000-8000-000000000000,00000000:{:02X}:00.0,NVIDIA H100 80GB HBM3",
                    HostName(gpu), gpu % kGpusPerHost, gpu + 1, PciBus(gpu)));
  }
  for (const Sample& sample : samples) {
    text +=
        fmt::format("{},{},{},{:.2f},{},{},{},{}", kStartEpochS + std::int64_t{60} * sample.minute, labels[sample.gpu],
                    std::lround(sample.temp_c), sample.power_w, std::llround(1000 * sample.energy_j),
                    std::lround(sample.util_pct), std::lround(sample.clock_mhz), std::lround(sample.memory_mib));
    if (with_reasons) text += fmt::format(",{},{},{}", sample.reasons, sample.limit_w, kSlowdownC);
    text += '\n';
  }
  dir.Write("dcgm.csv", text);
}

}  // namespace gputriage::test::cluster
