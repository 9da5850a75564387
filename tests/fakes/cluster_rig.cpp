// The simulator without a controller, moved on from outside: `cluster_rig SITE.toml TRACE`. The fleet is the file's
// [current]. tests/integration/control_rig.py puts it behind the interfaces of real equipment.
//
// Each line of input is "UNTIL_S SUPPLY_C FLOW" and then "CLOCK_MHZ WEIGHT MAXCONN" for each instance; a flow, clock or
// maxconn of 0 means that none is set. Each is answered by a line of JSON. The end of input prints the run's result.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <iostream>

#include "base/text.h"
#include "energy/serving/arrivals.h"
#include "energy/simulation/ledger.h"
#include "energy/simulation/study_config.h"
#include "ingest/workload_loader.h"

namespace gputriage::test {
namespace {

constexpr int kStepsPerS = 50;  // how often the proxy looks for a free connection

std::string JsonList(std::span<const double> values) {
  std::vector<std::string> texts;
  for (const double value : values) texts.push_back(fmt::format("{:.6g}", value));
  return "[" + Join(texts, ",") + "]";
}

// Evenly spaced quantiles stand for the samples, which the histogram does not keep.
std::string Samples(const serving::LatencyHistogram& histogram, std::uint64_t most) {
  std::vector<double> values(std::min(histogram.Count(), most));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = histogram.Quantile((static_cast<double>(i) + 0.5) / static_cast<double>(values.size()));
  return fmt::format("[{},{}]", histogram.Count(), JsonList(values));
}

struct Backend {
  serving::ServiceLog log;  // since the last answer
  double weight = 1;
  std::size_t maxconn = 0;
};

class Rig {
 public:
  Rig(const simulation::StudyRequest& request, const simulation::FixedFleet& fleet)
      : request_(request),
        site_(plant::Perturbed(request.site, request.model_error, request.seed)),
        arrivals_(request.workload, request.seed),
        ledger_(site_, request.targets, DurationS(request.workload)),
        cluster_(request.profile, ledger_.Log(), {fleet.instances * fleet.gpus_per_instance},
                 {fleet.instances, fleet.gpus_per_instance}, fleet.clock_mhz),
        backends_(fleet.instances, {serving::ServiceLog(request.targets)}),
        load_(backends_.size() * fleet.gpus_per_instance, {0.6 * request.profile.power_limit_w, true}),
        setting_{site_.usual_supply_c},
        plant_(site_, load_, setting_),
        stored_before_j_(plant_.StoredJ()) {
    for (std::size_t i = 0; i < backends_.size(); ++i)
      Engine(i) = serving::Instance(request.profile, fleet.gpus_per_instance, backends_[i].log);
  }

  bool Obey(std::istream& input) {
    double until_s = 0;
    double flow = 0;
    if (!(input >> until_s >> setting_.supply_c >> flow)) return false;
    setting_.flow = flow > 0 ? std::optional(flow) : std::nullopt;
    for (std::size_t i = 0; i < backends_.size(); ++i) {
      double clock_mhz = 0;
      input >> clock_mhz >> backends_[i].weight >> backends_[i].maxconn;
      cluster_.SetClock(cluster_.Servers()[i], clock_mhz > 0 ? clock_mhz : request_.profile.highest_mhz);
    }
    while (steps_ < std::llround(until_s * kStepsPerS) && !Done()) Step();
    return true;
  }

  std::string State() {
    std::vector<std::string> engines;
    engines.reserve(backends_.size());
    for (std::size_t i = 0; i < backends_.size(); ++i) engines.push_back(EngineState(i));
    std::vector<double> powers_w(load_.size());
    std::ranges::transform(load_, powers_w.begin(), &plant::GpuLoad::power_w);
    return fmt::format(R"({{"time_s":{},"done":{},"engines":[{}],"temps_c":{},"powers_w":{},"inlets_c":{},)"
                       R"("supply_c":{},"flow":{}}})",
                       NowS(), Done(), Join(engines, ","), JsonList(plant_.GpuTempsC()), JsonList(powers_w),
                       JsonList(plant_.InletTempsC()), plant_.SupplyC(), plant_.Flow());
  }

  std::string Result() {
    const simulation::PolicyResult result = ledger_.Finish(plant_.StoredJ() - stored_before_j_);
    return fmt::format(R"({{"facility_kwh":{},"gpu_kwh":{},"cooling_kwh":{},"ttft_p99_s":{},"tpot_p99_s":{},)"
                       R"("slo_met":{},"completed":{},"max_gpu_temp_c":{}}})",
                       result.facility_kwh, result.gpu_kwh, result.cooling_kwh, result.ttft_p99_s, result.tpot_p99_s,
                       result.slo_met, result.completed, result.max_gpu_temp_c);
  }

 private:
  serving::Instance& Engine(std::size_t i) { return cluster_.Servers()[i].engine; }
  double NowS() const { return static_cast<double>(steps_) / kStepsPerS; }
  bool Done() const { return steps_ % kStepsPerS == 0 && arrivals_.Done() && queue_.empty() && cluster_.Idle(); }

  // As HAProxy's `balance leastconn`: by connections over weight, among the servers below their maxconn.
  std::optional<std::size_t> FreeBackend() {
    std::optional<std::size_t> best;
    double least = INFINITY;
    for (std::size_t i = 0; i < backends_.size(); ++i) {
      const std::size_t connections = Engine(i).Running() + Engine(i).Waiting();
      if (backends_[i].weight == 0 || (backends_[i].maxconn > 0 && connections >= backends_[i].maxconn)) continue;
      const double load = static_cast<double>(connections + 1) / backends_[i].weight;
      if (load >= least) continue;
      least = load;
      best = i;
    }
    return best;
  }

  void Step() {
    ++steps_;
    for (; !arrivals_.Done() && arrivals_.Peek().arrival_s < NowS(); arrivals_.Advance()) {
      queue_.push_back(arrivals_.Peek());
      ledger_.CountArrival();
    }
    for (auto free = FreeBackend(); free && !queue_.empty(); free = FreeBackend()) {
      Engine(*free).Enqueue(queue_.front());
      queue_.pop_front();
    }
    cluster_.AdvanceTo(NowS());
    if (steps_ % kStepsPerS != 0) return;
    cluster_.Meter(load_);
    ledger_.AddSecond(NowS(), plant_.Step(NowS(), load_, setting_, {}), plant_, cluster_.Servers());
  }

  std::string EngineState(std::size_t i) {
    constexpr std::uint64_t kRequestSamples = 1000;
    constexpr std::uint64_t kGapSamples = 32;
    const serving::Instance& engine = Engine(i);
    const serving::EngineMetrics metrics = engine.Metrics(INFINITY);
    serving::ServiceLog& log = backends_[i].log;
    std::string state =
        fmt::format(R"({{"waiting":{},"running":{},"kv_share":{},"prompt_tokens":{},"output_tokens":{},"finished":{},)"
                    R"("ttft":{},"tpot":{},"itl":{}}})",
                    metrics.waiting, metrics.running, metrics.kv_share, metrics.prompt_tokens, metrics.output_tokens,
                    metrics.finished, Samples(log.ttft, kRequestSamples), Samples(log.tpot, kRequestSamples),
                    Samples(log.itl, kGapSamples));
    ledger_.Log().Add(log);
    log = serving::ServiceLog(request_.targets);
    return state;
  }

  const simulation::StudyRequest& request_;
  plant::Site site_;
  serving::Arrivals arrivals_;
  simulation::Ledger ledger_;
  simulation::Cluster cluster_;
  std::vector<Backend> backends_;
  std::deque<serving::Request> queue_;  // in the proxy, where no engine's gauge shows it
  std::vector<plant::GpuLoad> load_;
  plant::CoolingSetting setting_;
  plant::Plant plant_;
  double stored_before_j_;
  long long steps_ = 0;
};

void Run(const std::string& site_path, const std::string& trace_path) {
  simulation::StudyRequest request = simulation::ReadStudyConfig(site_path, std::nullopt).request;
  if (!request.current) throw std::runtime_error("the site file needs [current]");
  Provenance provenance;
  request.workload = ingest::LoadWorkload(
      ingest::FindInputs({trace_path}, {ingest::InputKind::kRequests}, {}, provenance), provenance);
  Rig rig(request, *request.current);
  while (rig.Obey(std::cin)) std::cout << rig.State() << '\n' << std::flush;
  std::cout << rig.Result() << '\n';
}

}  // namespace
}  // namespace gputriage::test

int main(int count, char** words) try {
  if (count != 3) throw std::runtime_error("usage: cluster_rig SITE.toml TRACE");
  gputriage::test::Run(words[1], words[2]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
