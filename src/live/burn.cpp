#include "live/burn.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>
#include <thread>

#include "base/text.h"
#include "io/environment.h"
#include "io/number.h"
#include "live/burn_watch.h"
#include "live/burn_worker.h"
#include "live/steady_time.h"

namespace gputriage::live {
namespace {

using Clock = std::chrono::steady_clock;
using telemetry::BurnGpu;
using telemetry::BurnTest;

constexpr double kWarmUpShare = 0.2;
constexpr double kLongestWarmUpS = 120;
// One fp64 step takes about 20 s on the smallest GPUs, and cuBLAS may compile its kernels before the first.
constexpr double kLongestStepS = 60;
constexpr double kLongestPreparationS = 600;
constexpr const char* kLoadKey = "burn_load";
constexpr const char* kNvLinksKey = "nvlinks_up";
constexpr const char* kVerdictKey = "burn_verdict";
constexpr auto kLinkFigures = std::to_array<std::pair<const char*, std::optional<double> BurnGpu::*>>(
    {{"burn_from_host_gb_per_s", &BurnGpu::from_host_gb_per_s},
     {"burn_to_peer_gb_per_s", &BurnGpu::to_peer_gb_per_s},
     {"burn_pcie_width", &BurnGpu::pcie_width}});

// Two burns' rates compare only when this is the same.
std::string LoadName(const devices::Nvml& nvml, const devices::Precision& precision) {
  std::set<std::string> models;
  for (const GpuIdentity& gpu : nvml.Gpus()) models.insert(gpu.model);
  models.erase("");
  return fmt::format("{} on {}", precision.name, Join({models.begin(), models.end()}, " and "));
}

void HoldToBaseline(RunFacts baseline, const std::string& load, BurnTest& test) {
  if (baseline.setup[kVerdictKey] != Name(telemetry::BurnOutcome::kPassed) || !baseline.tflops_per_gpu) {
    throw UsageError("--baseline must be the recording of a burn that passed. Make one with: gputriage burn --out DIR");
  }
  if (baseline.setup[kLoadKey] != load) {
    throw UsageError(fmt::format("--baseline ran {}, but this burn would run {}. Their rates do not compare.",
                                 Printable(baseline.setup[kLoadKey]), load));
  }
  test.baseline_tflops = baseline.tflops_per_gpu;
  test.baseline_nvlinks = static_cast<unsigned>(
      std::clamp<std::int64_t>(io::ParseInteger(baseline.setup[kNvLinksKey]).value_or(0), 0, UINT16_MAX));
  for (const auto& [key, figure] : kLinkFigures) test.baseline_gpu.*figure = io::ParseNumber(baseline.setup[key]);
  if (!test.expected_gpus && !baseline.gpus.empty()) test.expected_gpus = baseline.gpus.size();
}

unsigned FewestNvLinksUp(const RecordingResult& recording) {
  const auto links = [](const devices::GpuHealth& health) { return health.nvlinks_active.value_or(0); };
  return recording.health_at_end.empty() ? 0 : links(std::ranges::min(recording.health_at_end, {}, links));
}

void RefuseOverride(const devices::Precision& precision) {
  const std::size_t equals = precision.overridden_by.find('=');
  if (equals == std::string_view::npos) return;
  const char* value = std::getenv(std::string(precision.overridden_by.substr(0, equals)).c_str());
  if (value == nullptr || value != precision.overridden_by.substr(equals + 1)) return;
  throw UsageError(
      fmt::format("With {}, cuBLAS would not compute in {}. Unset it.", precision.overridden_by, precision.name));
}

// The CUDA device to load, or nothing with the reason noted in `gpu`.
std::optional<devices::CudaDevice> Choose(const std::vector<devices::CudaDevice>& visible,
                                          const devices::GpuHealth& health, const devices::Precision& precision,
                                          BurnGpu& gpu) {
  const auto device =
      std::ranges::find_if(visible, [&](const auto& candidate) { return candidate.identity.SameGpu(gpu.gpu); });
  if (health.lost) {
    gpu.death = kLostByDriver;
  } else if (health.mig_enabled.value_or(false)) {
    gpu.left_out = "MIG is enabled";
  } else if (device == visible.end()) {
    const bool hidden = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
    gpu.left_out = hidden ? "CUDA_VISIBLE_DEVICES hides it" : "CUDA does not offer it";
  } else if (device->compute_mode == devices::cuda::kModeProhibited) {
    gpu.left_out = "its compute mode is prohibited";
  } else if (device->capability_major < precision.least_capability_major) {
    throw UsageError(
        fmt::format("{} ({}) has no {}. Use --precision fp32.", gpu.gpu.Label(), gpu.gpu.model, precision.name));
  } else if (health.process_ids && !health.process_ids->empty()) {
    throw UsageError(fmt::format("{} is in use by process {}, so nothing was started. Drain the node first.",
                                 gpu.gpu.Label(), health.process_ids->front()));
  } else {
    return *device;
  }
  return std::nullopt;
}

// The one before and the one after, in a ring.
std::vector<devices::CudaDevice> NeighboursOf(std::size_t gpu, const std::map<std::size_t, devices::CudaDevice>& all) {
  const auto own = all.find(gpu);
  const auto after = std::next(own) == all.end() ? all.begin() : std::next(own);
  const auto before = std::prev(own == all.begin() ? all.end() : own);
  if (after == own) return {};
  return before == after ? std::vector{after->second} : std::vector{before->second, after->second};
}

// A later burn is held to this one's weakest GPU.
void SaveLinks(const BurnTest& test, RunFacts& facts) {
  for (const auto& [key, figure] : kLinkFigures) {
    const auto own = [figure = figure](const BurnGpu& gpu) { return gpu.*figure; };
    const auto least = std::ranges::min_element(test.gpus, std::less(), own);
    if (least != test.gpus.end() && own(*least)) facts.setup[key] = fmt::format("{:.4g}", own(*least).value_or(0));
  }
}

class Session {
 public:
  Session(BurnOptions options, const std::atomic<bool>& interrupted)
      : options_(std::move(options)), interrupted_(interrupted) {}

  BurnResult Run() {
    RefuseOverride(options_.precision);
    const std::string load = LoadName(*nvml_, options_.precision);
    if (options_.baseline) HoldToBaseline(*options_.baseline, load, test_);
    const auto chosen = ChooseDevices();
    // The temperature limit needs a reading every second, and a short burn needs several.
    options_.recorder.interval_s =
        std::min(options_.recorder.interval_s, std::clamp(options_.duration_s / 20, 0.05, 1.0));
    options_.recorder.on_reading = [watch = watch_](std::size_t gpu, const devices::GpuReading& reading) {
      watch->Add(gpu, reading);
    };
    Recorder recorder(nvml_, options_.recorder);
    recorder.Note([&](RunFacts& facts) {
      facts.labels = options_.labels;
      facts.setup["precision"] = options_.precision.name;
      if (!chosen.empty()) facts.setup["cublas"] = devices::Cuda::Load().BlasName();
      facts.setup[kLoadKey] = load;
    });
    recorder.Start();
    for (const auto& [gpu, device] : chosen)
      workers_[gpu] = BurnWorker::Start(nvml_, gpu, device, NeighboursOf(gpu, chosen), options_.precision);
    Drive();
    const RecordingResult recording = recorder.Finish();
    BurnResult result = Judge(recording);
    recorder.Note([&](RunFacts& facts) {
      Save(result, facts);
      if (const unsigned links = FewestNvLinksUp(recording)) facts.setup[kNvLinksKey] = std::to_string(links);
    });
    return result;
  }

 private:
  std::map<std::size_t, devices::CudaDevice> ChooseDevices() {
    std::vector<devices::GpuHealth> health;
    for (std::size_t at = 0; at < nvml_->Gpus().size(); ++at) health.push_back(nvml_->Health(at));
    std::vector<devices::CudaDevice> visible;
    try {
      visible = devices::Cuda::Load().Devices();
    } catch (const SystemError& error) {
      // One lost GPU can keep CUDA from starting at all, and the verdict must still name it.
      if (std::ranges::none_of(health, &devices::GpuHealth::lost)) throw;
      warnings_.push_back(std::string("No GPU was loaded: ") + error.what());
    }
    std::map<std::size_t, devices::CudaDevice> chosen;
    for (std::size_t at = 0; at < health.size(); ++at) {
      BurnGpu& gpu = test_.gpus.emplace_back(BurnGpu{.gpu = nvml_->Gpus()[at]});
      if (const auto device = Choose(visible, health[at], options_.precision, gpu)) chosen[at] = *device;
    }
    return chosen;
  }

  bool Waiting(std::size_t gpu, const BurnWorker::Progress& progress) const {
    return !progress.finished && !watch_->Lost(gpu) &&
           SecondsSince(progress.updated) < (progress.prepared ? kLongestStepS : kLongestPreparationS);
  }

  bool AnyWorking(bool still_preparing = false) const {
    return std::ranges::any_of(workers_, [&](const auto& entry) {
      const auto progress = entry.second->Snapshot();
      return Waiting(entry.first, progress) && !(still_preparing && progress.prepared);
    });
  }

  bool MustStop() const {
    return interrupted_ || std::ranges::any_of(workers_, [&](const auto& entry) {
             return watch_->Reached(entry.first, options_.temp_limit_c);
           });
  }

  template <typename Condition>
  void Hold(BurnPhase phase, Condition go_on) {
    watch_->Measure(phase == BurnPhase::kMeasuring);
    for (const auto& [gpu, worker] : workers_) worker->Enter(phase);
    while (go_on()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }

  void Report(double loaded_s) const {
    if (options_.on_progress) options_.on_progress(std::min(1.0, loaded_s / options_.duration_s));
  }

  void Drive() {
    Report(0);
    Hold(BurnPhase::kPreparing, [&] { return !MustStop() && AnyWorking(true); });
    const auto start = Clock::now();
    const auto load_until = [&](BurnPhase phase, double end_s) {
      if (MustStop()) return;
      Hold(phase, [&] {
        Report(SecondsSince(start));
        return !MustStop() && AnyWorking() && SecondsSince(start) < end_s;
      });
    };
    load_until(BurnPhase::kWarmingUp, std::min(kWarmUpShare * options_.duration_s, kLongestWarmUpS));
    load_until(BurnPhase::kMeasuring, options_.duration_s);
    test_.duration_s = SecondsSince(start);
    test_.completed = test_.duration_s >= options_.duration_s;
    Hold(BurnPhase::kStopping, [&] { return AnyWorking(); });
  }

  BurnResult Judge(const RecordingResult& recording) {
    BurnResult result{.warnings = recording.warnings, .stuck = recording.health_at_end.empty()};
    result.warnings.insert(result.warnings.end(), warnings_.begin(), warnings_.end());
    std::vector<std::optional<devices::GpuHealth>> under_load(test_.gpus.size());
    for (const auto& [at, worker] : workers_) {
      BurnWorker::Progress progress = worker->Snapshot();
      BurnGpu& gpu = test_.gpus[at];
      progress.seen.gpu = gpu.gpu;
      gpu = progress.seen;
      gpu.temp_limit_c = options_.temp_limit_c;
      if (!progress.finished) gpu.death = "a CUDA call never returned";
      if (nvml_->WatchesXids(at)) gpu.new_xids.emplace();
      watch_->Describe(at, gpu);
      under_load[at] = progress.under_load;
      flops_ += progress.flops;
      result.stuck |= !progress.finished;
    }
    AddHealth(recording, under_load, test_);
    for (BurnGpu& gpu : test_.gpus) {
      if (!gpu.death.empty()) gpu.tflops.reset();
    }
    ExcuseBystanders(test_);
    for (const int index : nvml_->ForbiddenIndexes())
      test_.gpus.push_back({.gpu = {.index = index}, .left_out = "this user may not open it"});
    test_.completed = test_.completed && !recording.health_at_end.empty();
    result.test = test_;
    result.verdict = JudgeBurn(test_);
    return result;
  }

  void Save(const BurnResult& result, RunFacts& facts) const {
    facts.setup[kVerdictKey] = Name(result.verdict.outcome);
    facts.findings = result.verdict.findings;
    facts.flops = flops_;
    SaveLinks(test_, facts);
    facts.tflops_per_gpu = test_.TflopsPerGpu();
    for (const BurnGpu& gpu : test_.gpus) {
      if (gpu.tflops) facts.gpus.push_back({test_.host, gpu.gpu, *gpu.tflops});
    }
  }

  BurnOptions options_;
  const std::atomic<bool>& interrupted_;
  std::shared_ptr<const devices::Nvml> nvml_ = std::make_shared<devices::Nvml>();
  std::shared_ptr<BurnWatch> watch_ = std::make_shared<BurnWatch>(nvml_->Gpus().size());
  std::map<std::size_t, std::shared_ptr<BurnWorker>> workers_;  // by position in Nvml::Gpus()
  BurnTest test_{.host = io::LocalHostName(),
                 .precision = std::string(options_.precision.name),
                 .expected_gpus = options_.expected_gpus};
  double flops_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace

BurnResult Burn(BurnOptions options, const std::atomic<bool>& interrupted) {
  return Session(std::move(options), interrupted).Run();
}

}  // namespace gputriage::live
