// All pods and nodes here are synthetic.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "base/text.h"
#include "ingest/fault_loader.h"
#include "support/scratch_dir.h"

namespace gputriage::ingest {
namespace {

using testing::HasSubstr;

class Kubernetes : public testing::Test {
 protected:
  static constexpr std::int64_t kMidnightS = 1772323200;  // 2026-03-01

  static TimeNs At(int hour) { return kMidnightS * kNsPerSecond + hour * kNsPerHour; }
  static std::string Stamp(int hour) { return fmt::format("\"2026-03-01T{:02}:00:00Z\"", hour); }

  static std::string Pod(const std::string& name, int start, const std::string& status = R"("phase":"Running")",
                         const std::string& limits = R"("nvidia.com/gpu":"2")", const std::string& spec = "") {
    return R"({"apiVersion":"v1","kind":"Pod","metadata":{"annotations":{"a":"hunter2"},"namespace":"ml","name":")" +
           name + R"(","uid":")" + name + std::to_string(start) + R"("},"spec":{)" + spec +
           R"("nodeName":"g1.example.org","containers":[{"resources":{"limits":{)" + limits +
           R"(}}}]},"status":{"startTime":)" + Stamp(start) + "," + status + "}}";
  }
  static std::string Ended(const std::string& phase, const std::string& reason, int hour) {
    return R"("phase":")" + phase + R"(","containerStatuses":[{"state":{"terminated":{"reason":")" + reason +
           R"(","finishedAt":)" + Stamp(hour) + "}}}]";
  }
  static std::string Node(int heartbeat, const std::string& spec = "", const std::string& labels = "",
                          const std::string& capacity = R"("nvidia.com/gpu":"8")",
                          const std::string& name = "g1.example.org") {
    return R"({"apiVersion":"v1","kind":"Node","metadata":{"name":")" + name + R"(","labels":{)" + labels +
           R"(}},"spec":{)" + spec + R"(},"status":{"capacity":{)" + capacity +
           R"(},"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":)" + Stamp(heartbeat) + "}]}}";
  }
  static std::string Cordon(int hour) {
    return R"("unschedulable":true,"taints":[{"key":"node.kubernetes.io/unschedulable","timeAdded":)" + Stamp(hour) +
           "}]";
  }
  static std::string List(const std::vector<std::string>& items) {
    return R"({"apiVersion":"v1","items":[)" + Join(items, ",\n") + "],\"kind\":\"List\"}\n";
  }
  static std::string Scrape(int hour, const std::string& phase, int cordoned) {
    const std::string pod = R"(namespace="mon",pod="ksm",exported_namespace="ml",exported_pod="a",uid="a1")";
    std::string text;
    for (const std::string& line : {
             "kube_pod_container_resource_requests{" + pod + R"(,node="g1",resource="nvidia_com_gpu"} 4)",
             "kube_pod_container_resource_limits{" + pod + R"(,node="g1",resource="nvidia_com_gpu"} 4)",
             fmt::format("kube_pod_start_time{{{}}} {}", pod, kMidnightS + 3600),
             fmt::format("kube_pod_completion_time{{{}}} {}", pod, kMidnightS + (phase == "Running" ? 2 : 5) * 3600),
             fmt::format("kube_pod_status_phase{{{},phase=\"{}\"}} 1", pod, phase),
             fmt::format("kube_pod_status_phase{{{},phase=\"Pending\"}} 0", pod),
             std::string(R"(kube_node_status_capacity{node="g1",resource="nvidia_com_gpu"} 8)"),
             fmt::format("kube_node_spec_unschedulable{{node=\"g1\"}} {}", cordoned),
         })
      text += hour < 0 ? line + "\n" : fmt::format("{} {}\n", line, At(hour) / 1'000'000);
    return text;
  }

  FaultRecords Load(const std::vector<std::string>& texts) {
    std::vector<std::string> paths;
    paths.reserve(texts.size());
    for (const std::string& text : texts) paths.push_back(scratch.Write(std::to_string(paths.size()), text));
    provenance = {};
    files = FindInputs(paths, {InputKind::kFaults, InputKind::kTelemetry}, {}, provenance);
    return LoadFaultRecords(files, std::nullopt, provenance);
  }

  test::ScratchDir scratch;
  Provenance provenance;
  std::vector<InputFile> files;
};

TEST_F(Kubernetes, PodsBecomeRunsInSlurmsWords) {
  const auto records = Load(
      {List({Pod("a", 1), Pod("b", 2, Ended("Succeeded", "Completed", 4)), Pod("c", 2, Ended("Failed", "Error", 3)),
             Pod("d", 2, Ended("Failed", "OOMKilled", 3)),
             Pod("e", 2, R"("reason":"Evicted",)" + Ended("Failed", "Error", 3)), Pod("f", 2, R"("phase":"Pending")"),
             Pod("g", 2, R"("phase":"Running")", R"("cpu":"500m")"), Node(9)})});
  std::vector<std::string> seen;
  for (const Allocation& pod : records.jobs.jobs)
    seen.push_back(fmt::format("{} {} {}", pod.id, pod.state, pod.elapsed_s.value_or(0) / 3600));
  EXPECT_THAT(seen, testing::ElementsAre("ml/a RUNNING 8", "ml/b COMPLETED 2", "ml/c FAILED 1", "ml/d OUT_OF_MEMORY 1",
                                         "ml/e CANCELLED 1"));
  EXPECT_EQ(records.jobs.jobs.at(0).end, std::nullopt);
  EXPECT_EQ(records.jobs.jobs.at(0).Owner(), "ml");
  EXPECT_THAT(records.jobs.hosts, testing::ElementsAre("g1.example.org"));
}

TEST_F(Kubernetes, OnlyASidecarAddsItsGpus) {
  const auto gpus_with = [&](const std::string& policy) {
    const std::string init = R"("initContainers":[{)" + policy + R"("resources":{"limits":{"nvidia.com/gpu":1}}}],)";
    return Load({Pod("a", 1, R"("phase":"Running")", R"("nvidia.com/gpu":"2")", init)}).jobs.jobs.at(0).gpus;
  };
  EXPECT_EQ(gpus_with(""), 2);
  EXPECT_EQ(gpus_with(R"("restartPolicy":"Always",)"), 3);
}

TEST_F(Kubernetes, DumpsGiveOneHistoryHoweverTheyAreKept) {
  const std::string early = List({Pod("set-0", 1), Pod("z", 1), Node(3, Cordon(2))});
  const std::string middle = List({Pod("set-0", 1), Node(5, Cordon(2))});
  const std::string late = List({Pod("set-0", 6), Node(9)});
  const std::string appended = early + "Sun Mar 1\n" + middle + late;
  for (const auto& texts : {std::vector{late, early, middle}, std::vector{appended}}) {
    const auto records = Load(texts);
    ASSERT_EQ(records.jobs.jobs.size(), 3);
    EXPECT_EQ(records.jobs.jobs[0].end, At(5));
    EXPECT_EQ(records.jobs.jobs[1].elapsed_s, 3 * 3600);
    EXPECT_EQ(records.jobs.jobs[1].state, "RUNNING");
    EXPECT_EQ(records.jobs.jobs[2].end, At(3));
    ASSERT_EQ(records.history.outages.size(), 1);
    EXPECT_EQ(records.history.outages[0].start, At(2));
    EXPECT_EQ(records.history.outages[0].end, At(5));
    EXPECT_EQ(records.inventory.size(), 1);
  }
}

TEST_F(Kubernetes, SlicesAndReplicasAreSharesOfPhysicalCards) {
  struct Case {
    std::string labels, resource;
    int capacity, cards;
    double share;
  };
  const std::vector<Case> cases = {
      {R"("nvidia.com/gpu.replicas":"4")", "nvidia.com/gpu", 32, 8, 0.25},
      {R"("nvidia.com/gpu.count":"2")", "nvidia.com/gpu.shared", 20, 2, 0.1},
      {R"("nvidia.com/gpu.count":"4")", "nvidia.com/mig-3g.20gb", 8, 4, 3.0 / 7},
      {R"("nvidia.com/gpu.count":"56","nvidia.com/gpu.product":"A100-SXM4-40GB-MIG-1g.5gb")", "nvidia.com/gpu", 56, 8,
       1.0 / 7},
      {R"("nvidia.com/gpu.count":"32","nvidia.com/gpu.product":"A100-SXM4-40GB-MIG-1g.10gb")", "nvidia.com/gpu", 32, 8,
       1.0 / 7}};
  for (const Case& test : cases) {
    const auto records = Load({Pod("a", 1, R"("phase":"Running")", '"' + test.resource + R"(":"1")"),
                               Node(2, "", test.labels, fmt::format(R"("{}":"{}")", test.resource, test.capacity))});
    EXPECT_DOUBLE_EQ(records.jobs.jobs.at(0).card_share, test.share) << test.labels;
    EXPECT_EQ(records.inventory.at(0).gpus, test.cards) << test.labels;
  }
  EXPECT_EQ(Load({Pod("a", 1, R"("phase":"Running")", R"("nvidia.com/gpu.shared":"1")")}).jobs.jobs.at(0).gpus,
            std::nullopt);
}

TEST_F(Kubernetes, AnUndatedCordonGetsNoAge) {
  EXPECT_EQ(Load({Node(7, R"("unschedulable":true)")}).history.outages.at(0).start, At(7));
  EXPECT_TRUE(Load({Scrape(-1, "Running", 1)}).history.outages.empty());
  EXPECT_THAT(Join(provenance.warnings, " "), HasSubstr("nothing says since when"));
}

TEST_F(Kubernetes, ARemovedNodeIsNotOutForEver) {
  const auto other = [](int hour) { return Node(hour, "", "", R"("cpu":"8")", "cpu1"); };
  const auto records = Load({List({Node(3, Cordon(2)), other(3)}), List({other(9)})});
  EXPECT_EQ(records.history.outages.at(0).end, At(3));
  ASSERT_EQ(records.inventory.size(), 1);
  EXPECT_EQ(records.inventory[0].in_service.until, At(3));
}

TEST_F(Kubernetes, BothSchedulersShareOneTableAndOneInventory) {
  const auto records = Load({"JobID|State|NodeList\n1|FAILED|g1\n", "node,gpus\ng1,8\n", List({Pod("a", 1), Node(2)})});
  EXPECT_EQ(records.jobs.jobs.size(), 2);
  EXPECT_THAT(records.jobs.hosts, testing::ElementsAre("g1"));
  EXPECT_EQ(records.inventory.size(), 1);
}

TEST_F(Kubernetes, DamageIsReportedWithoutQuotingTheFile) {
  const std::string whole = List({Pod("a", 1), Pod("b", 1)});
  EXPECT_EQ(Load({whole.substr(0, whole.size() - 60)}).jobs.jobs.size(), 1);
  EXPECT_FALSE(provenance.unexamined.empty());
  EXPECT_THAT(Join(provenance.warnings, " "), testing::Not(HasSubstr("hunter2")));
}

TEST_F(Kubernetes, ThePhaseAndNotTheCompletionTimeEndsAPod) {
  const std::string running = Scrape(2, "Running", 0) + Scrape(3, "Running", 1) + Scrape(4, "Running", 1);
  const Allocation pod = Load({running}).jobs.jobs.at(0);
  EXPECT_EQ(pod.id, "ml/a");
  EXPECT_EQ(pod.state, "RUNNING");
  EXPECT_EQ(pod.gpus, 4);
  EXPECT_EQ(pod.elapsed_s, 3 * 3600);
  const auto records = Load({running + Scrape(6, "Succeeded", 0)});
  EXPECT_EQ(records.jobs.jobs.at(0).end, At(5));
  EXPECT_EQ(records.history.outages.at(0).start, At(3));
  EXPECT_EQ(records.history.outages.at(0).end, At(4));
  EXPECT_EQ(records.inventory.at(0).gpus, 8);
}

TEST_F(Kubernetes, APodWithAResourceClaimIsNamedInSeriesToo) {
  const std::string states = Scrape(2, "Running", 0);
  Load({states});
  EXPECT_THAT(provenance.warnings, testing::IsEmpty());
  Load({states + R"(kube_pod_resourceclaim_info{namespace="ml",pod="b",uid="b1",claim_name="gpu"} 1)" + "\n"});
  EXPECT_THAT(provenance.warnings, testing::ElementsAre(HasSubstr("resource claims")));
}

TEST_F(Kubernetes, SeriesAreFoundFarBehindThoseOfTheOtherExporter) {
  std::string gpus;
  std::string states;
  while (gpus.size() < 2 * io::kProbeBytes) gpus += "DCGM_FI_DEV_GPU_TEMP{gpu=\"0\",Hostname=\"g1\"} 50\n";
  while (states.size() < 2 * io::kProbeBytes) states += Scrape(2, "Running", 0);
  for (const std::string& text : {gpus + states, states + gpus}) {
    EXPECT_EQ(Load({text}).jobs.jobs.size(), 1);
    EXPECT_EQ(OfKind(files, InputKind::kTelemetry).size(), 1);
  }
}

}  // namespace
}  // namespace gputriage::ingest
