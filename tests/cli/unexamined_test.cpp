// Evidence that could not be read bars an all-clear. All data here is synthetic.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage {
namespace {

class Unexamined : public testing::Test {
 protected:
  static std::string Telemetry(const std::string& host) {
    std::string text = "time,host,gpu,power_w,temp_c,util_pct\n";
    for (int row = 0; row < 2400; ++row)
      text += fmt::format("{},{},{},{},{},99\n", 1772366400 + row / 4 * 5, host, row % 4, 400 + row % 7, 60 + row % 3);
    return text;
  }

  static std::string KernelLog(const std::string& host) {
    std::string text;
    for (int minute = 0; minute < 60; ++minute)
      text += fmt::format("2026-03-01T12:{:02}:00+00:00 {} kernel: eth0: link is up\n", minute, host);
    return text;
  }

  Unexamined() {
    dir.Write("logs/n1.csv", Telemetry("n1"));
    dir.Write("logs/n1.log", KernelLog("n1"));
  }

  test::Outcome Shell(const std::string& line) const {
    return test::RunShell(fmt::format("cd {} && {}", ShellQuote(dir.Path()), line));
  }
  test::Outcome Run(const std::string& words) const { return Shell(test::ProgramPath() + " " + words); }

  void Expect(const std::string& words, const std::vector<std::string>& unexamined) const {
    const test::Outcome outcome = Run(words + " --fail-on critical --json");
    ASSERT_EQ(outcome.status, unexamined.empty() ? 0 : 4) << words << "\n" << outcome.err;
    EXPECT_EQ(nlohmann::json::parse(outcome.out).at("unexamined"), nlohmann::json(unexamined)) << words;
  }

  test::ScratchDir dir;
};

TEST_F(Unexamined, AnUnusableFileIsNamedByEveryCommand) {
  for (const std::string command : {"diagnose", "thermal", "faults"}) Expect(command + " logs", {});
  dir.Write("logs/n2.log", "ssh: connect to host n2 port 22: No route to host\n");
  for (const std::string command : {"diagnose", "thermal", "faults"}) {
    Expect(command + " logs", {"the unrecognised file logs/n2.log"});
    Expect(command + " logs --strict", {"the unrecognised file logs/n2.log"});
    const test::Outcome plain = Run(command + " logs");
    EXPECT_EQ(plain.status, 0);
    EXPECT_THAT(plain.out.substr(0, 400), testing::HasSubstr("logs/n2.log"));
  }
  dir.Write("logs/n2.log", "");
  Expect("faults logs", {"the empty file logs/n2.log"});
}

TEST_F(Unexamined, ALogOrFolderThatCannotBeOpenedCounts) {
  std::filesystem::create_symlink("gone", dir.Path("logs/n2.log"));
  Expect("faults logs", {"the unreadable file logs/n2.log"});
  if (geteuid() == 0) return;  // root opens any folder
  ASSERT_EQ(Shell("rm logs/n2.log && mkdir -m 0 logs/rack2").status, 0);
  Expect("faults logs", {"the unreadable folder logs/rack2"});
  Shell("rmdir logs/rack2");
}

TEST_F(Unexamined, WhatHidesNoFaultPasses) {
  for (const char* name : {"README", "notes.txt", "rack.png", "site.toml"})
    dir.Write(fmt::format("logs/{}", name), "Some words.\n");
  dir.Write("logs/copy.csv", Telemetry("n1"));
  dir.Write("logs/n2.log", "");
  dir.Write("logs/n2.log.1", KernelLog("n2"));
  dir.Write("logs/running.csv", Telemetry("n2") + "17723");
  ASSERT_EQ(Run("diagnose logs --html logs/report.html --json --fail-on critical >logs/result.json").status, 0);
  for (const std::string command : {"diagnose", "thermal", "faults"}) Expect(command + " logs", {});
}

TEST_F(Unexamined, PodsWithoutGpusAreNotBlamedOnAWindow) {
  dir.Write("pods.prom",
            "kube_pod_info{namespace=\"ml\",pod=\"a\",node=\"n1\"} 1\n"
            "kube_pod_resourceclaim_info{namespace=\"ml\",pod=\"a\",claim_name=\"gpu\"} 1\n");
  const test::Outcome outcome = Run("diagnose pods.prom");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, testing::AllOf(testing::HasSubstr("asks for GPUs"), testing::HasSubstr("resource claims"),
                                          testing::Not(testing::HasSubstr("--since"))));
  EXPECT_EQ(Run("diagnose pods.prom --fail-on critical").status, 4);
}

TEST_F(Unexamined, ASilenceWithAnEmptyHostDoesNotCoverEveryHost) {
  dir.Write("known.toml", "[[silence]]\nhost = \"\"\nkind = \"gpu_fault\"\nreason = \"Known.\"\n");
  const test::Outcome outcome = Run("diagnose logs --silence known.toml");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, testing::HasSubstr("known.toml:2: silence.host is empty"));
}

TEST_F(Unexamined, DamageCounts) {
  dir.Write("logs/n2.log", KernelLog("n2") + "2026-03-01T13:00:00+00:00 n2 kernel: NVRM: Xid (PCI:0000:3b");
  dir.Write("logs/n2.csv", Telemetry("n2") + "x,y\nx,y\nx,y\nx,y\nx,y\n");
  Expect("faults logs", {"1 damaged row of logs/n2.log"});
  Expect("thermal logs", {"5 damaged rows of logs/n2.csv"});
}

TEST_F(Unexamined, ShardsKeepTheList) {
  dir.Write("n2.csv", Telemetry("n2"));
  dir.Write("logs/n3.txt", "bash: nvidia-smi: command not found\n");
  ASSERT_EQ(Shell("mkdir shards && gzip <n2.csv | head -c -20 >logs/n2.csv.gz").status, 0);
  for (const int number : {1, 2})
    ASSERT_EQ(Run(fmt::format("thermal logs --shard {0}/2 --out shards/{0}.shard", number)).status, 0);
  for (const std::string folder : {"logs", "shards"})
    Expect("thermal " + folder, {"the unrecognised file logs/n3.txt", "the end of logs/n2.csv.gz"});
}

}  // namespace
}  // namespace gputriage
