// The output of gpu-burn: progress records, each after a CR, among its workers' messages, and a closing verdict.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "model/machine_size.h"
#include "sources/formats.h"
#include "sources/gpu_burn/gpu_burn_record.h"
#include "telemetry/burn_verdict.h"

namespace gputriage::sources {
namespace {

struct Worker {
  double processed = 0;
  double gflops_sum = 0;
  int rates = 0;
  bool errors = false;
  bool died = false;
};

std::optional<double> FirstNumber(std::string_view text) {
  const auto* const first = std::ranges::find_if(text, IsDigit);
  return io::ParseNumber({first, std::find_if_not(first, text.end(), IsDigit)});
}

std::optional<double> SecondOfDay(std::string_view date) {
  for (const std::string_view word : SplitWords(date)) {
    const auto parts = Split(word, ':');
    if (parts.size() != 3 || !std::ranges::all_of(parts, AllDigits)) continue;
    double hour = io::ParseNumber(parts[0]).value_or(0);
    if (hour == 12 && (Contains(date, " AM") || Contains(date, " PM"))) hour = 0;
    if (Contains(date, " PM")) hour += 12;
    return hour * kSecondsPerHour + io::ParseNumber(parts[1]).value_or(0) * 60 + io::ParseNumber(parts[2]).value_or(0);
  }
  return std::nullopt;
}

class GpuBurnReader {
 public:
  GpuBurnReader(io::Input& input, SampleSink& sink) : input_(input), sink_(sink), lines_(input) {}

  void Read() {
    for (std::string_view line; lines_.Next(line);) {
      for (const std::string_view part : Split(line, '\r')) {
        if (Contains(part, kGpuBurnRecordMark)) ReadRecord(part);
        ReadMessage(Trim(part));
      }
    }
    if (workers_.empty() && faulty_.empty()) {
      input_.Fail(0, "gpu-burn printed no whole progress record, so no GPU was tested", "", "Run it again for longer.");
    }
    // With -i there is one GPU, and the verdict calls it 0.
    workers_.resize(std::max(workers_.size(), faulty_.size()));
    if (input_.Record().records == 0) input_.CountRecords(faulty_.size());  // verdicts without work
    AddSamples();
    AddFacts();
  }

 private:
  void ReadRecord(std::string_view text) {
    auto record = ParseGpuBurnRecord(text);
    if (!record) {
      input_.Skip("cut short or garbled", lines_.LineNumber(), text);
      return;
    }
    if (!workers_.empty() &&
        (record->gpus.size() != workers_.size() || record->percent < percent_ || !faulty_.empty())) {
      input_.Fail(lines_.LineNumber(), "a second run of gpu-burn starts here", text,
                  "Keep each run in a file of its own.");
    }
    RequireOneMachine(record->gpus.size() <= kMostGpusInMachine, text);
    // A whole log starts with one worker's first report. More than that, and its start has been cut off.
    const bool joined_late =
        workers_.empty() && std::ranges::count_if(record->gpus, [](const auto& gpu) { return gpu.processed > 0; }) > 1;
    workers_.resize(record->gpus.size());
    for (std::size_t at = 0; at < workers_.size(); ++at) {
      Worker& worker = workers_[at];
      const GpuBurnRecord::Gpu& gpu = record->gpus[at];
      worker.errors |= gpu.errors;
      worker.died |= gpu.died;
      if (gpu.processed <= worker.processed) continue;
      // A worker's first rate includes its start-up.
      if (worker.processed > 0 || joined_late) {
        worker.gflops_sum += gpu.gflops;
        ++worker.rates;
      }
      worker.processed = gpu.processed;
    }
    percent_ = record->percent;
    latest_at_percent_[percent_] = std::move(*record);
    input_.CountRecords();
  }

  void RequireOneMachine(bool fits, std::string_view text) const {
    if (!fits)
      input_.Fail(lines_.LineNumber(), "more GPUs than one machine holds", text, "Check that this is gpu-burn's log.");
  }

  void ReadMessage(std::string_view text) {
    if (Contains(text, "using DOUBLES")) precision_ = "fp64";
    if (Contains(text, "using FLOATS")) precision_ = Contains(text, "using Tensor Cores") ? "fp32-tensor" : "fp32";
    if (text.starts_with("Summary at:")) ReadSummaryTime(text);
    if (const std::size_t at = text.find("Burning"); at != std::string_view::npos)
      stated_duration_s_ = FirstNumber(text.substr(at));
    const std::size_t colon = text.find(": ");
    if (!text.starts_with("GPU ") || colon == std::string_view::npos) return;
    const auto index = io::ParseInteger(text.substr(4, colon - 4));
    const std::string_view rest = text.substr(colon + 2);
    if (index && (rest == "OK" || rest == "FAULTY")) {
      RequireOneMachine(*index >= 0 && std::cmp_less(*index, kMostGpusInMachine), text);
      faulty_[*index] = rest == "FAULTY";
    }
    if (const std::size_t uuid = rest.find(" (UUID:"); uuid != std::string_view::npos)
      models_.emplace_back(rest.substr(0, uuid));
  }

  // The date is in the machine's locale, but two times of day give the length of a percent.
  void ReadSummaryTime(std::string_view text) {
    const auto second = SecondOfDay(text);
    if (!second) return;
    if (last_summary_) {
      timed_s_ += *second - last_summary_->second + (*second < last_summary_->second ? kSecondsPerDay : 0);
      timed_percent_ += percent_ - last_summary_->first;
    }
    last_summary_ = {percent_, *second};
  }

  std::optional<double> PlannedDurationS() const {
    constexpr double kLongestS = 365 * kSecondsPerDay;
    const double duration_s = stated_duration_s_.value_or(timed_percent_ > 0 ? 100 * timed_s_ / timed_percent_ : 0);
    return duration_s > 0 && duration_s < kLongestS ? std::optional(duration_s) : std::nullopt;
  }

  // The list at the top is in nvidia-smi's order and the workers are in CUDA's, so its UUIDs are not used.
  GpuIdentity Identity(std::size_t at) const {
    const bool one_model = std::set(models_.begin(), models_.end()).size() == 1;
    return {.index = static_cast<int>(at), .model = one_model ? models_.front() : ""};
  }

  void AddSamples() {
    if (!models_.empty() && models_.size() != workers_.size()) {
      input_.Warn(
          "gpu-burn tested only some of the GPUs. Its temperatures may be those of others and were left out, and its "
          "GPU numbers may not be nvidia-smi's.");
      return;
    }
    const auto duration_s = PlannedDurationS();
    TimeNs round = 0;
    for (const auto& [percent, record] : latest_at_percent_) {
      for (std::size_t at = 0; at < record.gpus.size(); ++at) {
        const auto& temp_c = record.gpus[at].temp_c;
        if (!temp_c) continue;
        Sample sample{.time = duration_s ? FromSeconds(*duration_s * percent / 100) : round,
                      .device = sink_.Gpu("", Identity(at)),
                      .time_kind = duration_s ? TimeKind::kElapsed : TimeKind::kRound};
        sample.Set(Metric::kTempC, *temp_c);
        sink_.AddOne(sample);
      }
      ++round;
    }
  }

  telemetry::BurnGpu Observed(std::size_t at, bool completed) const {
    const Worker& worker = workers_[at];
    telemetry::BurnGpu gpu{.gpu = Identity(at), .death = worker.died ? "its gpu-burn worker died" : ""};
    if (completed) gpu.did_work = worker.processed > 0;
    if (worker.rates > 0 && !worker.died) gpu.tflops = worker.gflops_sum / worker.rates / 1000;
    const auto verdict = faulty_.find(static_cast<std::int64_t>(at));
    gpu.wrong_results = worker.errors || (!worker.died && verdict != faulty_.end() && verdict->second);
    gpu.wrong_detail = worker.errors ? "gpu-burn counted errors" : "gpu-burn called it FAULTY";
    return gpu;
  }

  void AddFacts() {
    telemetry::BurnTest test{.completed = !faulty_.empty()};
    RunFacts& facts = sink_.Facts();
    const bool mixed_models = std::set(models_.begin(), models_.end()).size() > 1;
    for (std::size_t at = 0; at < workers_.size(); ++at) test.gpus.push_back(Observed(at, test.completed));
    facts.tflops_per_gpu = test.TflopsPerGpu();
    for (telemetry::BurnGpu& gpu : test.gpus) {
      if (gpu.tflops) facts.gpus.push_back({.gpu = gpu.gpu, .tflops = *gpu.tflops});
      if (mixed_models) gpu.tflops.reset();  // the log does not say which are peers
    }
    facts.gpu_count = static_cast<double>(workers_.size());
    if (!precision_.empty()) facts.setup["precision"] = precision_;
    facts.findings = telemetry::JudgeBurn(test).findings;
    if (!test.completed)
      input_.Warn("gpu-burn's log ends without a verdict: the run was cut short, and is not a pass.");
  }

  io::Input& input_;
  SampleSink& sink_;
  io::LineReader lines_;
  std::vector<Worker> workers_;
  std::map<double, GpuBurnRecord> latest_at_percent_;  // one decimal, so at most 1,001
  std::map<std::int64_t, bool> faulty_;
  std::vector<std::string> models_;
  std::string precision_;
  double percent_ = 0;
  std::optional<double> stated_duration_s_;
  std::optional<std::pair<double, double>> last_summary_;  // percent, and second of the day
  double timed_s_ = 0;
  double timed_percent_ = 0;
};

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  return (Contains(head, kGpuBurnRecordMark) && Contains(head, "Gflop/s)")) ||
         (Contains(head, "Burning for ") && Contains(head, "\nTested "));
}

void Read(io::Input& input, SampleSink& sink) { GpuBurnReader(input, sink).Read(); }

}  // namespace

const Format kGpuBurn{"gpu-burn", Detect, Read};

}  // namespace gputriage::sources
