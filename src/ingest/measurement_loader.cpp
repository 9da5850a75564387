#include "ingest/measurement_loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/error.h"
#include "energy/serving/calibration/measurement_table.h"
#include "energy/serving/calibration/vllm_bench.h"
#include "energy/serving/instance.h"
#include "ingest/read_account.h"
#include "ingest/telemetry_loader.h"
#include "telemetry/summary.h"

namespace gputriage::ingest {
namespace {

using serving::BenchResult;
using serving::Measurement;

struct FileContent {
  std::vector<Measurement> rows;
  std::vector<BenchResult> results;
};

std::filesystem::path FolderOf(const InputFile& file) {
  return std::filesystem::absolute(file.name).lexically_normal().parent_path();
}

// The GPUs that gave a power, busiest first.
std::vector<telemetry::GpuFigures> PoweredGpus(const telemetry::RunSummary& summary) {
  std::vector<telemetry::GpuFigures> gpus;
  for (const telemetry::HostSummary& host : summary.hosts) {
    for (const telemetry::GpuSummary& gpu : host.gpus) {
      if (gpu.figures.mean_power_w > 0) gpus.push_back(gpu.figures);
    }
  }
  std::ranges::stable_sort(gpus, std::greater(), &telemetry::GpuFigures::mean_power_w);
  return gpus;
}

class Loader {
 public:
  Loader(const std::vector<InputFile>& files, Parallelism stated)
      : files_(OfKind(files, InputKind::kServing)), logs_(OfKind(files, InputKind::kTelemetry)), stated_(stated) {}

  std::vector<Measurement> Load(Provenance& provenance) && {
    std::vector<FileContent> contents(files_.size());
    account_.ReadAll(files_, [&](std::size_t i, io::Input& input) {
      contents[i] = files_[i].format->name == kBenchResultFormat
                        ? FileContent{.results = serving::ReadBenchResults(input)}
                        : FileContent{.rows = serving::ReadMeasurementTable(input)};
      RequireRecords(input);
    });
    for (std::size_t i = 0; i < files_.size(); ++i) results_in_[FolderOf(files_[i])] += contents[i].results.size();
    for (std::size_t i = 0; i < files_.size(); ++i) {
      for (Measurement& row : contents[i].rows) Add(files_[i], std::move(row));
      for (BenchResult& result : contents[i].results) AddResult(files_[i], std::move(result));
    }
    if (points_.empty()) {
      throw InputError(
          "no serving measurement can be read. Give a sweep, a serving table, or results of vllm bench serve.");
    }
    for (const InputFile& log : logs_) {
      if (results_in_[FolderOf(log)] != 1)
        account_.LeaveOut(log, log.name + ": a recording is used only in a folder with exactly one benchmark result.",
                          true);
    }
    std::move(account_).WriteTo(provenance);
    return std::move(points_);
  }

 private:
  int Settle(const InputFile& file, int in_file, std::optional<int> flag, std::string_view name) {
    if (in_file > 0 && flag && *flag != in_file)
      Note(file, fmt::format("The file's own {0} is used in place of --{0}.", name));
    return in_file > 0 ? in_file : flag.value_or(0);
  }

  void Note(const InputFile& file, const std::string& sentence) {
    if (noted_.emplace(file.name, sentence).second) account_.Assume(sentence, file.name);
  }

  void Add(const InputFile& file, Measurement point) {
    point.tp = Settle(file, point.tp, stated_.tp, "tp");
    point.pp = Settle(file, point.pp, stated_.pp, "pp");
    if (point.tp == 0) Note(file, "Without --tp, the measurements are taken to be of one GPU.");
    if (point.pp == 0 && point.experiment == serving::Experiment::kIteration)
      Note(file, "Without --pp, an iteration is taken to cover the whole model, not one pipeline stage.");
    if (point.experiment == serving::Experiment::kServing && point.load.token_budget == 0) {
      Note(file, fmt::format("With no max_num_batched_tokens, an iteration is taken to hold up to {} tokens.",
                             serving::EngineLimits().tokens_per_iteration));
    }
    point.tp = std::max(point.tp, 1);
    point.pp = std::max(point.pp, 1);
    points_.push_back(std::move(point));
  }

  void AddResult(const InputFile& file, BenchResult result) {
    std::vector<InputFile> logs;
    std::ranges::copy_if(logs_, std::back_inserter(logs),
                         [&](const InputFile& log) { return FolderOf(log) == FolderOf(file); });
    if (!logs.empty() && results_in_[FolderOf(file)] == 1) {
      AddPower(file, PoweredGpus(telemetry::Summarize(LoadRun(logs, account_))), result);
    } else {
      account_.Warn("A result without a recording of its own in its folder gives only latency.", file.name);
    }
    if (result.measurement.clock_mhz < 50) {
      file.Open().Fail(0, "the GPU clock is unknown", "",
                       "Run the benchmark with --metadata clock_mhz=N, or give its folder with a recording in it.");
    }
    Add(file, std::move(result.measurement));
  }

  void AddPower(const InputFile& file, std::vector<telemetry::GpuFigures> gpus, BenchResult& result) {
    Measurement& point = result.measurement;
    const int pp = std::max(1, Settle(file, point.pp, stated_.pp, "pp"));
    if (point.tp == 0 && !stated_.tp && !gpus.empty()) {
      point.tp = std::max(1, static_cast<int>(gpus.size()) / pp);
      Note(file, "Without --tp, every recorded GPU is taken to have served the model.");
    }
    const std::size_t used = std::max(1, Settle(file, point.tp, stated_.tp, "tp")) * pp;
    if (gpus.size() < used) {
      account_.Warn("The recording lacks the power of some of the instance's GPUs, so it is not used.", file.name);
      return;
    }
    if (gpus.size() > used) Note(file, "The recorded GPUs that drew the most are taken to have served the model.");
    gpus.resize(used);
    double power_w = 0;
    for (const telemetry::GpuFigures& gpu : gpus)
      power_w +=
          gpu.energy && gpu.energy->covered_s > 0 ? gpu.energy->joules / gpu.energy->covered_s : *gpu.mean_power_w;
    if (power_w > 0) point.readings.push_back({serving::Figure::kPower, power_w});
    if (point.clock_mhz == 0) {
      point.clock_mhz = std::round(gpus[0].mean_sm_clock_mhz.value_or(0));
      Note(file, "With no clock_mhz in the metadata, the clock is the recording's mean.");
    }
    // The benchmark loads its tokenizer and data before its own timer starts.
    point.load.idle_share = 1 - result.duration_s / std::max(result.duration_s, gpus[0].duration_s.value_or(0));
    if (point.load.idle_share > 0) Note(file, "The GPUs are taken to have idled while recorded but not benchmarked.");
    if (point.load.idle_share > 0.5) account_.Warn("The recording is over twice as long as the benchmark.", file.name);
  }

  std::vector<InputFile> files_;
  std::vector<InputFile> logs_;
  Parallelism stated_;
  ReadAccount account_;
  std::map<std::filesystem::path, std::size_t> results_in_;
  std::set<std::pair<std::string, std::string>> noted_;
  std::vector<Measurement> points_;
};

}  // namespace

std::vector<Measurement> LoadMeasurements(const std::vector<InputFile>& files, Parallelism stated,
                                          Provenance& provenance) {
  return Loader(files, stated).Load(provenance);
}

}  // namespace gputriage::ingest
