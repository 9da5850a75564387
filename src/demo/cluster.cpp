#include "demo/cluster.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "demo/dcgm_writer.h"
#include "demo/kernel_log_writer.h"
#include "demo/nvidia_smi_writer.h"
#include "demo/profiler_writer.h"
#include "demo/scenario.h"
#include "demo/simulation.h"
#include "demo/slurm_writer.h"
#include "demo/training.h"
#include "io/output_file.h"

namespace gputriage::demo {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kReadmeName = "README.txt";
constexpr std::string_view kReadmeTitle = "A synthetic GPU cluster, written by gputriage demo";

void Write(const fs::path& path, std::string_view bytes) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) throw UsageError(fmt::format("cannot create {}: {}", path.parent_path().string(), error.message()));
  io::WriteWholeFile(path.string(), bytes);
}

// The files have everyday names, so in someone's own folder they could replace real logs or be mistaken for them.
void RefuseOtherData(const fs::path& folder) {
  std::error_code error;
  if (!fs::is_directory(folder, error) || fs::is_empty(folder, error)) return;
  std::string title;
  std::ifstream readme(folder / kReadmeName);
  if (std::getline(readme, title) && title == kReadmeTitle) return;
  throw UsageError(fmt::format("{} holds files that are not the demo's. Name a new or empty folder.", folder.string()));
}

std::string Readme(const Scenario& scenario) {
  std::string text =
      fmt::format("{}\n\nNothing here was measured. It is a simulation of {} nodes over {}, with seed {}.\n\n",
                  kReadmeTitle, scenario.nodes.size(), FormatDuration(scenario.duration_s), scenario.seed);
  text += fmt::format("The kernel logs and Slurm's records begin {} earlier.\n\n", FormatDuration(-kHistoryStartS));
  text += "These problems were planted:\n";
  for (const PlantedProblem& problem : scenario.planted) {
    const std::string gpu = problem.gpu ? fmt::format(" GPU {}", *problem.gpu) : "";
    text += fmt::format("- {}{}: {}\n", problem.host.empty() ? "a rack" : problem.host, gpu, problem.description);
  }
  return text +
         "\nThese are harmless: jobs that crash on their own bugs (Xids 13, 31 and 43), and planned maintenance.\n";
}

void WriteTelemetry(const fs::path& folder, const std::vector<NodeLog>& logs) {
  std::vector<const NodeLog*> in_prometheus;
  for (const NodeLog& log : logs) {
    switch (log.node->collector) {
      case Collector::kNvidiaSmi:
        Write(folder / "nvidia-smi" / (log.node->host + ".csv"), NvidiaSmiCsv(log));
        break;
      case Collector::kDcgmExporter:
        Write(folder / "dcgm-exporter" / (log.node->host + ".prom"), DcgmExporterScrapes(log));
        break;
      case Collector::kPrometheus:
        in_prometheus.push_back(&log);
        break;
    }
  }
  Write(folder / "prometheus" / "query_range.json", PrometheusRangeJson(in_prometheus));
}

void WriteTraces(const fs::path& folder, const Scenario& scenario, const std::vector<NodeLog>& logs) {
  for (const Job& job : scenario.jobs) {
    if (!job.profiled_at_s) continue;
    const std::vector<TracedRank> ranks = SimulateTraining(scenario, logs, job, *job.profiled_at_s);
    const int world_size = static_cast<int>(ranks.size());
    for (int rank = 0; rank < world_size; ++rank) {
      Write(folder / "traces" / fmt::format("job-{}", job.id) / fmt::format("rank{:02}.pt.trace.json", rank),
            ProfilerTraceJson(ranks[rank], rank, world_size, scenario.start));
    }
  }
}

void WriteHistory(const fs::path& folder, const Scenario& scenario) {
  const History history = SimulateHistory(scenario);
  std::string inventory = "host,gpus,model,rack\n";
  for (const Node& node : scenario.nodes) {
    const char* extension = node.collector == Collector::kPrometheus ? ".json" : ".log";
    Write(folder / "kernel" / (node.host + extension), KernelLog(scenario, history, node));
    inventory +=
        fmt::format("{},{},{},{}\n", node.host, node.gpus.size() + node.lost_gpus.size(), kGpuModel, node.rack);
  }
  Write(folder / "inventory.csv", inventory);
  Write(folder / "slurm" / "sacct.txt", SacctRecords(scenario, history));
  Write(folder / "slurm" / "events.txt", SacctmgrEvents(scenario, history));
}

}  // namespace

std::vector<PlantedProblem> WriteCluster(const std::string& folder, std::uint64_t seed) {
  RefuseOtherData(folder);
  const Scenario scenario = MakeScenario(seed);
  Write(fs::path(folder) / kReadmeName, Readme(scenario));
  const std::vector<NodeLog> logs = Simulate(scenario);
  WriteTelemetry(folder, logs);
  WriteTraces(folder, scenario, logs);
  WriteHistory(folder, scenario);
  return scenario.planted;
}

}  // namespace gputriage::demo
