#include <gmock/gmock.h>

#include <filesystem>
#include <regex>

#include "base/text.h"
#include "diagnose/site/answer.h"
#include "support/locations.h"
#include "support/program.h"

// All texts here are synthetic, but for the reference cases, which are read in place.
namespace gputriage::test::site {
namespace {

using testing::ElementsAreArray;
using testing::HasSubstr;

std::string Seed(const std::string& name) { return ReadFile(SourcePath("tests/fuzz/seeds/" + name)); }

Answer AnswerOn(const std::string& path) { return Answer(std::vector{path}); }

// "severity kind cause gpu" of each active warning or worse.
std::vector<std::string> Verdicts(const Answer& answer) {
  std::vector<std::string> verdicts;
  for (const nlohmann::json& alarm : answer.Alarms()) {
    if (alarm.at("state") != "active") continue;
    verdicts.push_back(Join({alarm.at("severity"), alarm.at("kind"), alarm.at("cause")}, " "));
    if (!alarm.at("gpu").is_null()) verdicts.back() += " " + alarm.at("gpu").dump();
  }
  return verdicts;
}

void ExpectVerdicts(const std::string& text, const std::vector<std::string>& expected, const std::string& words = "") {
  const ScratchDir dir;
  const Answer answer = AnswerOn(dir.Write("gpu01.txt", text));
  EXPECT_THAT(Verdicts(answer), ElementsAreArray(expected)) << text.substr(0, 400) << answer.Listing();
  EXPECT_THAT(answer["findings"].dump(), HasSubstr(words));
}

TEST(Snapshots, ShowTheirOneFaultAndNothingElse) {
  ExpectVerdicts(Seed("nvidia-smi-table/1"), {"critical gpu_fault hardware 1"});
  ExpectVerdicts(Seed("nvidia-smi-q/1"), {"critical gpu_fault hardware 1"}, "remap");
  ExpectVerdicts(Seed("nvidia-smi-error/1"), {"critical driver_fault software"});
  ExpectVerdicts(Seed("nvidia-smi-nvlink/1"), {"warning link_fault hardware 1"});
  ExpectVerdicts("Unable to determine the device handle for GPU3: 0000:5D:00.0: Unknown Error\n",
                 {"critical gpu_fault hardware 3"});
  ExpectVerdicts(Seed("ibstat/1"), {"warning network_fault network"}, "mlx5_2");
  ExpectVerdicts(Seed("node-exporter/1"), {"warning network_fault network"}, "mlx5_1");
  ExpectVerdicts(Seed("sinfo-reasons/1"), {"warning host_fault unknown"}, "Not responding");
  ExpectVerdicts(Seed("kubectl-node-text/1"), {"warning missing_gpu unknown"}, "7 of the 8");
}

TEST(Snapshots, NodeExporterIsReadBesideDcgmExporter) {
  const std::string gpu = "DCGM_FI_DEV_ROW_REMAP_FAILURE{gpu=\"0\"} 1\nDCGM_FI_DEV_GPU_TEMP{gpu=\"0\"} 50\n";
  const std::string node = "node_edac_uncorrectable_errors_total{controller=\"0\"} 3\n";
  std::string others;
  while (others.size() < 100'000) others += "node_cpu_seconds_total{cpu=\"0\",mode=\"idle\"} 5\n";
  const ScratchDir dir;
  for (const std::string& text : {Join({gpu, others, node}, ""), Join({node, others, gpu}, ""), node + gpu}) {
    EXPECT_THAT(Verdicts(AnswerOn(dir.Write("gpu01.txt", text))),
                testing::UnorderedElementsAre("critical gpu_fault hardware 0", "critical host_fault host"));
  }
}

TEST(Tests, AreJudged) {
  ExpectVerdicts(Seed("dcgmi-diag/1"), {"critical diagnostic_failed hardware 1"}, "but no error was reported");
  ExpectVerdicts(Seed("dcgmi-diag/2"), {}, "Persistence");
  ExpectVerdicts(Seed("dcgmi-diag/3"), {"warning diagnostic_failed hardware 1"}, "PCIe replays");
  const std::string slow = Seed("nccl-tests/1");
  ExpectVerdicts(slow, {"warning network_fault network"}, "only 70 GB/s");
  const std::string healthy = std::regex_replace(slow, std::regex("40.0 70.0"), "132.0 231.0");
  ExpectVerdicts(healthy, {});
  ExpectVerdicts(std::regex_replace(healthy, std::regex("0 OK"), "12 FAILED"), {"critical diagnostic_failed unknown"});
  // A stray cell must not move a bandwidth into the column of wrong values.
  ExpectVerdicts(std::regex_replace(healthy, std::regex("-1 6710"), "-1 3 6710"), {});
}

TEST(Tests, AGpuBurnThatSaysOkWithoutWorkHasFailed) {
  const ScratchDir dir;
  const Answer answer = AnswerOn(
      dir.Write("gpu01.txt", "Burning for 60 seconds.\nKilling processes.. done\n\nTested 1 GPUs:\n\tGPU 0: OK\n"));
  EXPECT_EQ(answer.Only("burn_failed").at("severity"), "critical");
}

// A reading each minute of one busy H100.
std::string CounterLog(const std::string& columns, int minutes, const std::function<std::string(int minute)>& cells) {
  std::string text = "timestamp,index,name,utilization.gpu [%]," + columns + "\n";
  for (int minute = 0; minute < minutes; ++minute)
    text += IsoTime(minute * kMinuteS) + ",0,NVIDIA H100 80GB HBM3," + cells(minute) + "\n";
  return text;
}

TEST(Counters, ALinkCountsOnlyUnderLoad) {
  const std::string columns = "pcie.link.gen.current,pcie.link.gen.max";
  ExpectVerdicts(CounterLog(columns, 30, [](int minute) { return minute < 10 ? "99,5,5" : "0,1,5"; }), {});
  ExpectVerdicts(CounterLog(columns, 30, [](int) { return "99,2,5"; }), {"warning link_fault hardware 0"}, "Gen2");
  ExpectVerdicts(CounterLog(columns, 30, [](int minute) { return minute < 10 ? "99,2,5" : "99,5,5"; }), {});
}

TEST(Counters, ALinkThatIsAlwaysSlowIsFound) {
  const auto always = [](const std::string& columns, const std::string& cells) {
    return CounterLog(columns, 30, [&](int) { return cells; });
  };
  const std::vector<std::string> warning = {"warning link_fault hardware 0"};
  const std::string generation = "pcie.link.gen.current";
  const std::string width = "pcie.link.width.current";
  ExpectVerdicts(always(generation, "99,1"), warning, "Gen1 under load, where it can do Gen5");
  ExpectVerdicts(always(generation + ",pcie.link.gen.max", "45,1,5"), warning);
  ExpectVerdicts(always(generation + ",pcie.link.gen.max,power.draw", "N/A,1,5,500"), warning);
  ExpectVerdicts(always(width + ",pcie.link.width.max", "99,4,16"), warning, "x4");
  ExpectVerdicts(always(width, "99,1"), warning, "x16");
  // A board may allow no more.
  ExpectVerdicts(always(width + ",pcie.link.width.max", "99,8,16"), {}, "Some boards");
  ExpectVerdicts(always(generation, "99,3"), {}, "Some boards");
  ExpectVerdicts(always(generation + ",pcie.link.gen.max", "99,1,1"), {}, "Some boards");

  const ScratchDir dir;
  const auto status = [&](const std::string& cells) {
    const Answer answer = AnswerOn(dir.Write("gpu01.txt", always(generation + ",pcie.link.gen.max", cells)));
    EXPECT_THAT(answer["findings"], testing::IsEmpty());
    for (const nlohmann::json& check : answer["checks"]) {
      if (check.at("name") == "pcie_links") return check.at("status");
    }
    return nlohmann::json();
  };
  EXPECT_EQ(status("0,1,5"), "not_checked");
  EXPECT_EQ(status("0,5,5"), "passed");
  EXPECT_EQ(status("99,4,4"), "passed");
}

TEST(Counters, CorrectedErrorsCountOnlyWhileTheyPourIn) {
  const std::string column = "ecc.errors.corrected.volatile.total";
  const auto storm_until = [](int last) {
    return [last](int minute) { return "99," + std::to_string(5'000'000'000 + 600 * std::min(minute, last)); };
  };
  ExpectVerdicts(CounterLog(column, 60, storm_until(0)), {});
  ExpectVerdicts(CounterLog(column, 60, storm_until(30)), {"warning gpu_fault hardware 0"}, "18,000");
  ExpectVerdicts(CounterLog(column, 3000, storm_until(30)), {}, "resolved");
}

TEST(Counters, WordsAreRead) {
  ExpectVerdicts(CounterLog("remapped_rows.pending", 3, [](int) { return "99,Yes"; }),
                 {"warning gpu_fault hardware 0"});
  ExpectVerdicts(CounterLog("gpu_recovery_action", 3, [](int) { return "99,None"; }), {});
  ExpectVerdicts(CounterLog("gpu_recovery_action", 3, [](int) { return "99,Reboot"; }),
                 {"critical gpu_fault hardware 0"}, "reboot");
}

TEST(Counters, AHardwareCodeInALoneScrapeIsAWarning) {
  const std::string scrape = "DCGM_FI_DEV_GPU_TEMP{gpu=\"0\"} 40\nDCGM_FI_DEV_XID_ERRORS{gpu=\"0\"} ";
  ExpectVerdicts(scrape + "119\n", {"warning gpu_fault hardware 0"}, "unknown age");
  ExpectVerdicts(scrape + "31\n", {});
}

std::string KernelLine(int time_s, const std::string& text) {
  return IsoTime(time_s) + " gpu01 kernel: " + text + "\n";
}

const std::vector<std::pair<std::string, std::string>>& SampleLines() {
  static const std::vector<std::pair<std::string, std::string>> lines = {
      {"NVRM: GPU 0000:19:00.0: RmInitAdapter failed! (0x22:0x56:762)", "critical gpu_fault hardware"},
      {"NVRM: API mismatch: the client has the version 570.86, but", "critical driver_fault software"},
      {"amdgpu 0000:19:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block",
       "critical gpu_fault hardware"},
      {"pcieport 0000:00:01.0: AER: device recovery failed", "critical link_fault hardware"},
      {"pcieport 0000:00:01.0: PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer",
       "warning link_fault hardware"},
      {"pcieport 0000:00:01.0: DPC: containment event, status:0x1f01", "critical link_fault hardware"},
      {"pcieport 0000:00:01.0: pciehp: Slot(7): Link Down", "warning link_fault hardware"},
      {"mlx5_core 0000:5e:00.0: poll_health:819: device's health compromised", "critical network_fault network"},
      {"mlx5_core 0000:5e:00.0: poll_health:799: Fatal error 1 detected", "critical network_fault network"},
      {"mlx5_core 0000:5e:00.0: Port module event[error]: module 0, High Temperature", "warning network_fault network"},
      {"EDAC MC1: 1 UE memory read error on DIMM_B2", "critical host_fault host"},
      {"Memory failure: 0x1234: Sending SIGBUS to python:77 due to hardware memory corruption",
       "critical host_fault host"},
      {"{1}[Hardware Error]: event severity: fatal", "critical host_fault host"},
      {"Out of memory: Killed process 77 (python)", "warning host_fault host"},
      {"NMI watchdog: Watchdog detected hard LOCKUP on cpu 3", "critical host_fault host"},
      {"watchdog: BUG: soft lockup - CPU#3 stuck for 26s! [python:77]", "warning host_fault host"},
      {"INFO: task python:77 blocked for more than 120 seconds.", "warning host_fault host"},
      {"nvme nvme0: Disabling device after reset failure: -19", "critical host_fault host"},
      {"EXT4-fs (sda1): Remounting filesystem read-only", "critical host_fault host"},
      {"XFS (sda1): Log I/O Error Detected. Shutting down filesystem", "critical host_fault host"},
      {"EXT4-fs error (device sda1): ext4_find_entry", "warning host_fault host"},
      {"Buffer I/O error on dev sda1, logical block 0", "warning host_fault host"},
      {"nfs: server home not responding, still trying", "warning host_fault host"},
      {"NVRM: Xid (PCI:0000:19:00): 45, Ch 00000001 caused by previous Xid 149", "critical gpu_fault hardware"},
      {"NVRM: Xid (PCI:0000:19:00): 154, GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)",
       "critical gpu_fault unknown"},
      {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26006, SOE HALTED", "critical gpu_fault hardware"},
  };
  return lines;
}

TEST(KernelLines, EachHasItsKindAndGravity) {
  for (const auto& [line, verdict] : SampleLines()) ExpectVerdicts(KernelLine(0, line), {verdict});
}

// Beyond 16 MiB, only the lines that hold a signature's mark are parsed.
TEST(KernelLines, AreAllFoundInALargeLog) {
  std::string filler;
  while (filler.size() < 800'000) filler += IsoTime(0) + " login kernel: audit: type=1400 apparmor=STATUS\n";
  std::string text = filler;
  std::size_t host = 0;
  for (const auto& [line, verdict] : SampleLines())
    text += Join({IsoTime(0), "gpu" + std::to_string(++host), "kernel:", line}, " ").append("\n").append(filler);
  const ScratchDir dir;
  EXPECT_EQ(AnswerOn(dir.Write("syslog", text)).Alarms().size(), SampleLines().size());
}

TEST(KernelLines, LookAlikesAreNoWarning) {
  ExpectVerdicts(KernelLine(0, "amdgpu 0000:19:00.0: amdgpu: 0 uncorrectable hardware errors detected in umc block"),
                 {});
  ExpectVerdicts(KernelLine(0, "EDAC MC1: 1 CE memory read error on DIMM_B2"), {}, "corrected");
  ExpectVerdicts(KernelLine(0, "Memory cgroup out of memory: Killed process 77 (python)"), {}, "memory limit");
  ExpectVerdicts(KernelLine(0, "NVRM: Xid (PCI:0000:19:00): 13, Graphics Exception"), {}, "program");
  ExpectVerdicts(KernelLine(0, "NVRM: kfooBar: something new failed"), {}, "something new failed");
}

TEST(KernelLines, ALaterLineEndsADemandOrAStall) {
  const std::string demand = "NVRM: Xid (PCI:0000:19:00): 154, GPU recovery action changed ";
  ExpectVerdicts(KernelLine(0, demand + "from 0x0 (None) to 0x1 (GPU Reset Required)") +
                     KernelLine(5 * kHourS, demand + "from 0x1 (GPU Reset Required) to 0x0 (None)"),
                 {}, "resolved");
  ExpectVerdicts(KernelLine(0, "nfs: server home not responding") + KernelLine(20, "nfs: server home OK"), {},
                 "resolved");
}

TEST(KernelLines, AJournalWithoutThemIsNoAllClear) {
  const ScratchDir dir;
  const std::string path = dir.Write("gpu01.log", IsoTime(0) + " gpu01 systemd[1]: Started Session 4.\n");
  EXPECT_EQ(RunProgram({"diagnose", path, "--fail-on", "warning"}).status, 4);
}

TEST(KernelLines, AnAmdErrorAndAHostsErrorKillJobs) {
  for (const char* line : {"amdgpu 0000:19:00.0: amdgpu: GPU reset(2) failed", "EDAC MC1: 1 UE memory read error"}) {
    Site site{.until_s = 4 * kHourS};
    site.jobs = {{7, Node{}, 0, 3 * kHourS, "FAILED"}};
    site.kernel_lines.emplace(3 * kHourS - 2, Trim(KernelLine(3 * kHourS - 2, line)));
    site.plant = [](Slot& slot) {
      if (slot.time_s >= 3 * kHourS) slot.Free();
    };
    EXPECT_NEAR(Answer(site).Hours("lost"), 4 * 3, 0.01) << line;
  }
}

TEST(Archives, AreReadAsFolders) {
  const ScratchDir dir;
  dir.Write("site/gpu01/dmesg.txt", KernelLine(0, SampleLines()[0].first));
  dir.Write("site/gpu02/smi.txt", Seed("nvidia-smi-q/1"));
  const Outcome packed =
      RunShell("cd " + ShellQuote(dir.Path()) +
               " && tar czf a.tgz site && tar cJf b.tar.xz site && tar cjf c.tar.bz2 site && zip -qr d.zip site"
               " && tar cf e.tar d.zip && tar cf f.tar e.tar && tar cf g.tar f.tar"
               " && head -c 150 b.tar.xz >cut.tar.xz && xz -k site/gpu01/dmesg.txt");
  ASSERT_EQ(packed.status, 0) << packed.err;
  for (const char* name : {"a.tgz", "b.tar.xz", "c.tar.bz2", "d.zip", "f.tar"})
    EXPECT_EQ(AnswerOn(dir.Path(name)).Alarms().size(), 2) << name;
  EXPECT_EQ(AnswerOn(dir.Path("site/gpu01/dmesg.txt.xz")).Alarms("gpu01").size(), 1);
  ExpectRefused({"diagnose", dir.Path("g.tar")}, "nested");
  ExpectRefused({"diagnose", dir.Path("cut.tar.xz")}, "cannot be read to its end");
}

TEST(BugReport, IsOneHostWhoseRepeatedLinesCountOnce) {
  const std::string rule = std::string(44, '_') + "\n";
  const std::string xid = "[  100.000000] NVRM: Xid (PCI:0000:19:00): 119, Timeout waiting for RPC from GSP!\n";
  const ScratchDir dir;
  const std::string path = dir.Write(
      "nvidia-bug-report.log",
      rule + "Start of NVIDIA bug report log file.\nDate: Mon Mar  2 09:00:00 UTC 2020\nuname: Linux gpu07 6.8.0\n" +
          rule + "  /var/log/kern.log:\nMar  2 08:00:00 gpu07 kernel: " + xid + rule + "dmesg:\n" + xid + rule);
  const nlohmann::json fault = AnswerOn(path).Only("gpu_fault", "gpu07");
  EXPECT_EQ(fault.at("first_seen"), "2020-03-02T08:00:00Z");
  EXPECT_EQ(RunJson({"faults", path}).at("xid_messages"), 1);
}

TEST(KubectlJson, ShowsGpusThatAreWithheld) {
  ExpectVerdicts(R"({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu01"}, "status":
                     {"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": "7"}}})",
                 {"warning missing_gpu unknown"}, "7 of the 8");
}

// Sinha et al., Not All GPUs Are Created Equal, measured these hosts' slowest GPUs at 4.6% to 7.9% below the median.
TEST(Longhorn, GivesItsSlowHotGpusACost) {
  REFERENCE_OR_SKIP(path, "telemetry/data/longhorn/fleet.csv.gz");
  const Answer answer = AnswerOn(path);
  EXPECT_EQ(answer.Alarms().size(), 10) << answer.Listing();
  for (const char* host : {"c008-011", "c005-010", "c008-009"})
    EXPECT_TRUE(answer.Alarms(host).at(0).at("gpu_hours_lost").is_number()) << host;
}

// Outputs from public bug reports, with model-labelled truths.
TEST(ReferenceCases, AreAllJudgedRightly) {
  REFERENCE_OR_SKIP(folder, "cases/pasted");
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const auto truth = nlohmann::json::parse(ReadFile(entry.path() / "expect.json"));
    const Answer answer = AnswerOn((entry.path() / "input").string());
    SCOPED_TRACE(entry.path().filename().string() + "\n" + answer.Listing());
    const auto is_grave_enough = [&](const nlohmann::json& alarm) {
      if (truth.at("healthy")) return alarm.at("cause") != "program" && alarm.at("cause") != "workload";
      return alarm.at("state") == "active" &&
             (truth.at("min_severity") == "warning" || alarm.at("severity") == "critical") &&
             (truth.at("host").is_null() || alarm.at("host") == truth.at("host"));
    };
    EXPECT_NE(std::ranges::any_of(answer.Alarms(), is_grave_enough), truth.at("healthy").get<bool>());
    for (const std::string& pattern : truth.at("must_mention").get<std::vector<std::string>>())
      EXPECT_TRUE(std::regex_search(answer["findings"].dump(), std::regex(pattern, std::regex::icase))) << pattern;
  }
}

}  // namespace
}  // namespace gputriage::test::site
