#include "diagnose/jobs/suspects.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "stats/descriptive.h"
#include "telemetry/round_reader.h"

namespace gputriage::diagnose {
namespace {

constexpr double kLeastDeficit = 0.05;
constexpr double kLeastThrottledShare = 0.01;
constexpr double kLeastExtraIdleShare = 0.25;
// Throttling whose effect the clock does not show ranks below any deficit that it does.
constexpr double kThrottlingWeight = kLeastDeficit;

struct Candidate {
  Suspect suspect;
  std::optional<double> busy_clock_mhz;
};

class TimeMean {
 public:
  void Add(double value, double duration_s) {
    if (std::isnan(value)) return;
    sum_ += value * duration_s;
    duration_s_ += duration_s;
  }
  std::optional<double> Get() const {
    return duration_s_ >= kLeastJudgedS ? std::optional(sum_ / duration_s_) : std::nullopt;
  }

 private:
  double sum_ = 0;
  double duration_s_ = 0;
};

void AddCandidates(const ledger::Machine& machine, const Allocation& job, const Interval& when,
                   std::vector<Candidate>& candidates) {
  struct Means {
    TimeMean clock_mhz, throttled, idle;
  };
  std::vector<Means> gpus(machine.Track().devices.size());
  for (telemetry::RoundReader round(machine.Track(), when.from); round.Next() && round.When().from < when.until;) {
    const double shared_s = round.When().Within(when).DurationS();
    for (std::size_t i = 0; i < gpus.size() && shared_s > 0; ++i) {
      const telemetry::Reading& reading = round[i];
      if (reading.IsBusy()) gpus[i].clock_mhz.Add(reading[Metric::kSmClockMhz], shared_s);
      gpus[i].throttled.Add(std::fmax(reading.ThermalShare(), reading.HardwareShare()) * (reading.IsIdle() ? 0 : 1),
                            shared_s);
      if (reading[Metric::kUtilPct] >= 0) gpus[i].idle.Add(reading.IsIdle() ? 1 : 0, shared_s);
    }
  }
  const bool is_shared = static_cast<std::size_t>(job.gpus.value_or(0)) < machine.slots.Count() * job.nodes.size();
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    candidates.push_back({{machine.name, machine.Track().devices[i].identity, std::nullopt, gpus[i].throttled.Get(),
                           gpus[i].idle.Get(), is_shared},
                          gpus[i].clock_mhz.Get()});
  }
}

}  // namespace

std::vector<Suspect> RankSuspects(const ledger::Cluster& cluster, const Allocation& job) {
  std::vector<Candidate> candidates;
  const std::optional<Interval> when = ledger::RunOf(job);
  for (const std::uint32_t node : job.nodes) {
    const ledger::Machine& machine = cluster.machines[cluster.MachineOfNode(node)];
    if (when && job.gpus > 0 && !machine.stays.empty() && machine.HasDatedTelemetry())
      AddCandidates(machine, job, *when, candidates);
  }
  std::map<std::string, std::vector<double>> clocks_by_model;
  std::vector<double> idle_shares;
  for (const auto& [suspect, clock_mhz] : candidates) {
    if (clock_mhz) clocks_by_model[suspect.gpu.model].push_back(*clock_mhz);
    if (suspect.idle_share) idle_shares.push_back(*suspect.idle_share);
  }
  std::map<std::string, double> usual_mhz;
  for (const auto& [model, clocks] : clocks_by_model) usual_mhz[model] = stats::Median(clocks);
  const double usual_idle = stats::Median(idle_shares);

  std::vector<Suspect> suspects;
  for (auto& [suspect, clock_mhz] : candidates) {
    const std::vector<double>& clocks = clocks_by_model[suspect.gpu.model];
    if (clock_mhz && clocks.size() > 1)
      suspect.clock_deficit = std::max(0.0, 1 - *clock_mhz / usual_mhz[suspect.gpu.model]);
    const double deficit = suspect.clock_deficit.value_or(0);
    const double throttled = suspect.throttled_share.value_or(0);
    // On a shared node, an idle GPU is most likely one that nobody held.
    const double extra_idle = suspect.idle_share && !suspect.shared_node ? *suspect.idle_share - usual_idle : 0;
    if (deficit >= kLeastDeficit) suspect.score += deficit;
    if (throttled >= kLeastThrottledShare) suspect.score += kThrottlingWeight * throttled;
    if (extra_idle >= kLeastExtraIdleShare) suspect.score += extra_idle;
    if (suspect.score > 0) suspects.push_back(std::move(suspect));
  }
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::score);
  return suspects;
}

}  // namespace gputriage::diagnose
