#include "clocks/marks.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <map>
#include <set>

#include "base/random.h"
#include "faults/analysis/job_blame.h"

namespace gputriage::clocks {
namespace {

constexpr std::size_t kMostHosts = 256;
constexpr std::size_t kMostMarks = 1500;
constexpr std::size_t kFewMisses = 2;
constexpr TimeNs kMinuteNs = 60 * kNsPerSecond;
constexpr TimeNs kReachNs = kMostSteps * kStepNs;
constexpr double kSlowestPaceS = 1800;
// How long one thing takes to follow from another.
constexpr TimeNs kStartUpNs = 5 * kMinuteNs;      // from a job's start to its first use of a GPU
constexpr TimeNs kWindDownNs = kMinuteNs;         // from its last use to its end
constexpr TimeNs kNodeTimeoutNs = 6 * kMinuteNs;  // Slurm waits 5 minutes for a silent node
constexpr TimeNs kBootNs = 5 * kMinuteNs;         // from the kernel's start to the first reading
constexpr TimeNs kNcclTimeoutNs = 10 * kMinuteNs;
constexpr TimeNs kLongestHangNs = 3 * kNsPerHour;  // timeouts are often raised to whole hours

// What a mark may leave in the other source: one of `times`, from `lag.from` to `lag.until` after it.
struct Trace {
  std::vector<TimeNs> times;
  Interval lag;
  // Whether agreeing clocks could have put the two there. Unset: never.
  std::function<bool(TimeNs mark, TimeNs trace)> explicable;
  bool is_prompt = false;
};

// One kind of moment on one host.
struct Probe {
  std::uint32_t host = 0;
  MarkKind kind = MarkKind::kFault;
  std::vector<TimeNs> times;
  std::vector<Trace> traces;
  std::vector<Interval> covered;  // by the other source
  std::function<bool(TimeNs mark, TimeNs offset_ns)> spills;
};

bool Covers(const std::vector<Interval>& united, TimeNs time) {
  const auto next = std::ranges::upper_bound(united, time, {}, &Interval::from);
  return next != united.begin() && time <= std::prev(next)->until;
}

// In order, with a burst given by its first.
std::vector<TimeNs> Thinned(std::vector<TimeNs> times, TimeNs apart_ns) {
  std::ranges::sort(times);
  times.erase(std::unique(times.begin(), times.end(), [&](TimeNs a, TimeNs b) { return b - a <= apart_ns; }),
              times.end());
  return times;
}

void TryOffset(const Probe& probe, int steps, TimeNs step_ns, Mark& mark) {
  const TimeNs time = mark.time + steps * step_ns;
  if (!Covers(probe.covered, time)) return;
  mark.seen.Add(steps);
  if (probe.spills && probe.spills(mark.time, steps * step_ns)) mark.spills.Add(steps);
  for (const Trace& trace : probe.traces) {
    const auto found = std::ranges::lower_bound(trace.times, time + trace.lag.from);
    if (found == trace.times.end() || *found > time + trace.lag.until) continue;
    mark.hits.Add(steps);
    if (trace.is_prompt) mark.prompt.Add(steps);
    if (!trace.explicable || !trace.explicable(mark.time, *found)) mark.strays.Add(steps);
  }
}

// As if the traces within reach fell at random. Unset where the other source covers nothing within reach.
std::optional<double> ChanceOfHit(const Probe& probe, TimeNs time) {
  const Interval reach = Interval{time, time}.Widened(kReachNs + kStepNs);
  double covered_s = 0;
  for (auto part = std::ranges::lower_bound(probe.covered, reach.from, {}, &Interval::until);
       part != probe.covered.end() && part->from < reach.until; ++part)
    covered_s += part->Within(reach).DurationS();
  double traced_s = 0;
  for (const Trace& trace : probe.traces) {
    const auto count =
        std::ranges::upper_bound(trace.times, reach.until) - std::ranges::lower_bound(trace.times, reach.from);
    traced_s += static_cast<double>(count) * trace.lag.DurationS();
  }
  if (covered_s == 0 || traced_s == 0) return std::nullopt;
  return -std::expm1(-traced_s / covered_s);
}

std::vector<Mark> RunProbes(const std::vector<Probe>& probes, TimeNs step_ns) {
  struct Pick {
    std::uint64_t lot;  // equal for one kind of moment in one minute
    TimeNs time;
    const Probe* probe;
  };
  std::vector<Pick> picks;
  for (const Probe& probe : probes) {
    if (probe.covered.empty()) continue;
    const Interval reach = probe.covered.front().Spanning(probe.covered.back()).Widened(kReachNs);
    for (const TimeNs time : probe.times) {
      const auto seed = static_cast<std::uint64_t>(time / kMinuteNs * 4 + static_cast<int>(probe.kind));
      if (reach.Contains(time)) picks.push_back({Random(seed).Next(), time, &probe});
    }
  }
  std::ranges::stable_sort(picks, {}, &Pick::lot);
  std::vector<Mark> marks;
  std::vector<const Pick*> taken;
  std::size_t misses = 0;
  for (const Pick& pick : picks) {
    if (marks.size() == kMostMarks) break;
    if (!taken.empty() && taken.back()->lot == pick.lot) continue;
    const std::optional<double> chance = ChanceOfHit(*pick.probe, pick.time);
    if (!chance) continue;
    taken.push_back(&pick);
    marks.push_back({.time = pick.time, .host = pick.probe->host, .kind = pick.probe->kind, .chance = *chance});
    TryOffset(*pick.probe, 0, step_ns, marks.back());
    misses += marks.back().hits.Has(0) ? 0 : 1;
  }
  if (misses > kFewMisses || 2 * misses >= marks.size()) {
    for (std::size_t i = 0; i < marks.size(); ++i) {
      for (int steps = -kMostSteps; steps <= kMostSteps; ++steps) TryOffset(*taken[i]->probe, steps, step_ns, marks[i]);
    }
  }
  std::ranges::stable_sort(marks, {}, &Mark::time);
  return marks;
}

// What all the sources have on one host.
struct HostRecords {
  const HostLoad* load = nullptr;
  std::vector<const Allocation*> jobs;
  std::vector<TimeNs> taken_out;  // when its outages began
  std::vector<TimeNs> errors;     // the first of each burst
  std::vector<TimeNs> restarts;
};

void AttachLoads(std::span<const HostLoad> loads, std::map<std::string, HostRecords>& hosts) {
  for (const HostLoad& load : loads) {
    if (!load.observed.empty() && load.pace_s <= kSlowestPaceS) hosts[load.host].load = &load;
  }
}

void AttachJobs(const FaultRecords& records, std::map<std::string, HostRecords>& hosts) {
  std::vector<HostRecords*> of_table;
  of_table.reserve(records.jobs.hosts.size());
  for (const std::string& name : records.jobs.hosts) of_table.push_back(&hosts[name]);
  for (const Allocation& job : records.jobs.jobs) {
    if (!job.start) continue;
    for (const std::uint32_t node : job.nodes) of_table[node]->jobs.push_back(&job);
  }
  if (!records.history.dated) return;
  for (const Outage& outage : records.history.outages) hosts[outage.host].taken_out.push_back(outage.start);
}

void AttachLogs(const KernelLog& log, std::map<std::string, HostRecords>& hosts) {
  std::vector<HostRecords*> of_device;
  of_device.reserve(log.devices.size());
  for (const LoggedDevice& device : log.devices) of_device.push_back(&hosts[device.host]);
  const Event* previous = nullptr;
  for (const Event& message : log.messages) {
    if (message.clock != LogClock::kUtc) continue;
    HostRecords* host = of_device[message.device];
    if (previous == nullptr || of_device[previous->device] != host || message.time - previous->time > kMinuteNs)
      host->errors.push_back(message.time);
    previous = &message;
  }
  for (const HostLog& host : log.hosts) {
    for (const auto& [clock, time] : host.restarts) {
      if (clock == LogClock::kUtc) hosts[host.host].restarts.push_back(time);
    }
  }
}

// Evenly spread over those that `telling` accepts, in order of name.
template <typename Telling>
std::vector<const HostRecords*> SampleHosts(const std::map<std::string, HostRecords>& hosts, Telling telling) {
  std::vector<const HostRecords*> all;
  for (const auto& [name, host] : hosts) {
    if (telling(host)) all.push_back(&host);
  }
  std::vector<const HostRecords*> sample(std::min(all.size(), kMostHosts));
  for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = all[i * all.size() / sample.size()];
  return sample;
}

TimeNs SlackNs(const HostLoad& load) { return FromSeconds(load.pace_s) + kMinuteNs / 2; }

// Where a log or a GPU's readings begin or break off, the load has no edge.
std::vector<TimeNs> LoadEdges(const HostLoad& load, TimeNs Interval::*end, TimeNs outward_ns) {
  std::vector<TimeNs> edges = load.changes;
  for (const std::vector<Interval>& of_gpu : load.at_work) {
    for (const Interval& work : of_gpu) {
      if (Covers(load.observed, work.*end + outward_ns)) edges.push_back(work.*end);
    }
  }
  return Thinned(std::move(edges), kMinuteNs / 4);
}

std::vector<TimeNs> OutageEdges(const HostLoad& load, TimeNs Interval::*end) {
  std::vector<TimeNs> edges;
  edges.reserve(load.outages.size());
  for (const Interval& outage : load.outages) edges.push_back(outage.*end);
  return Thinned(std::move(edges), kMinuteNs / 4);
}

std::vector<Interval> WholeSpan(const HostLoad& load) {
  return {load.observed.front().Spanning(load.observed.back()).Widened(kNodeTimeoutNs + SlackNs(load))};
}

// When jobs held a host, and when any of its GPUs worked.
struct Occupancy {
  std::vector<Interval> held;
  std::vector<Interval> working;
};

Occupancy OccupancyOf(const HostRecords& host) {
  Occupancy occupancy;
  const TimeNs horizon = host.load->observed.back().until + kReachNs;
  for (const Allocation* job : host.jobs)
    occupancy.held.push_back({*job->start, job->end.value_or(std::max(horizon, *job->start))});
  for (const std::vector<Interval>& of_gpu : host.load->at_work)
    occupancy.working.insert(occupancy.working.end(), of_gpu.begin(), of_gpu.end());
  return {Unite(std::move(occupancy.held), SlackNs(*host.load)), Unite(std::move(occupancy.working))};
}

Probe JobEdgeProbe(const HostRecords& host, std::uint32_t number, MarkKind kind, const Occupancy& occupancy) {
  const HostLoad& load = *host.load;
  const bool starts = kind == MarkKind::kJobStart;
  const TimeNs slack_ns = SlackNs(load);
  const TimeNs outward = starts ? -1 : 1;
  Probe probe{.host = number, .kind = kind, .covered = load.observed};
  for (const Allocation* job : host.jobs) {
    const std::optional<TimeNs>& time = starts ? job->start : job->end;
    if (time && job->gpus != 0) probe.times.push_back(*time);
  }
  probe.traces.push_back(
      {LoadEdges(load, starts ? &Interval::from : &Interval::until, outward * (FromSeconds(load.pace_s) + 1)),
       (starts ? Interval{0, kStartUpNs} : Interval{-kWindDownNs, 0}).Widened(slack_ns),
       [&occupancy, inward_ns = -outward * slack_ns](TimeNs, TimeNs edge) {
         return Covers(occupancy.held, edge + inward_ns);
       }});
  probe.spills = [&occupancy, outward_ns = 2 * outward * slack_ns](TimeNs mark, TimeNs offset_ns) {
    return Covers(occupancy.working, mark + outward_ns + offset_ns) && !Covers(occupancy.held, mark + outward_ns);
  };
  return probe;
}

bool WithinHang(TimeNs cause, TimeNs effect) { return effect >= cause && effect - cause <= kLongestHangNs + kStepNs; }

Probe ErrorProbe(const HostRecords& host, std::uint32_t number) {
  std::map<TimeNs, TimeNs> start_by_failure;
  std::vector<TimeNs> failures;
  std::vector<TimeNs> node_failures;
  for (const Allocation* job : host.jobs) {
    const std::optional<TimeNs> failed = faults::FailureTime(*job);
    if (!failed) continue;
    (job->state == "NODE_FAIL" ? node_failures : failures).push_back(*failed);
    start_by_failure.emplace(*failed, *job->start);
  }
  failures = Thinned(std::move(failures), 0);
  const auto hung = [starts = std::move(start_by_failure)](TimeNs error, TimeNs failure) {
    return WithinHang(error, failure) && starts.at(failure) <= error;
  };
  const TimeNs early_ns = -FromSeconds(faults::kClockSlackS);
  const Interval until_noticed{early_ns, kNodeTimeoutNs};
  return {.host = number,
          .times = host.errors,
          .traces = {{failures, {early_ns, FromSeconds(faults::kDirectBlameS)}, hung},
                     {failures, {kNcclTimeoutNs + early_ns, kNcclTimeoutNs + kWindDownNs}, hung},
                     {Thinned(std::move(node_failures), 0), until_noticed, {}, true},
                     {Thinned(host.taken_out, 0), until_noticed, WithinHang}},
          .covered = {Interval{host.errors.front(), host.errors.back()}.Widened(kReachNs + kStepNs)}};
}

}  // namespace

std::vector<Mark> MarkJobsInTelemetry(const FaultRecords& records, std::span<const HostLoad> loads, TimeNs step_ns) {
  if (loads.empty()) return {};
  std::map<std::string, HostRecords> hosts;
  AttachJobs(records, hosts);
  AttachLoads(loads, hosts);
  const auto telling = [](const HostRecords& host) {
    return host.load != nullptr && !(host.jobs.empty() && host.taken_out.empty());
  };
  std::deque<Occupancy> occupancies;  // which the probes point to
  std::vector<Probe> probes;
  for (const HostRecords* host : SampleHosts(hosts, telling)) {
    const auto number = static_cast<std::uint32_t>(occupancies.size());
    occupancies.push_back(OccupancyOf(*host));
    for (const MarkKind kind : {MarkKind::kJobStart, MarkKind::kJobEnd})
      probes.push_back(JobEdgeProbe(*host, number, kind, occupancies.back()));
    // A node is often taken out first, and restarted later.
    const Trace silence{OutageEdges(*host->load, &Interval::from),
                        Interval{-kNodeTimeoutNs, 0}.Widened(SlackNs(*host->load)), WithinHang};
    probes.push_back(
        {.host = number, .times = host->taken_out, .traces = {silence}, .covered = WholeSpan(*host->load)});
  }
  return RunProbes(probes, step_ns);
}

std::vector<Mark> MarkLogsInJobs(const FaultRecords& records, TimeNs step_ns) {
  if (records.log.messages.empty() || (records.jobs.jobs.empty() && records.history.outages.empty())) return {};
  std::map<std::string, HostRecords> hosts;
  AttachLogs(records.log, hosts);
  if (std::ranges::all_of(hosts, [](const auto& entry) { return entry.second.errors.empty(); })) return {};
  AttachJobs(records, hosts);
  const auto telling = [](const HostRecords& host) {
    return !host.errors.empty() && !(host.jobs.empty() && host.taken_out.empty());
  };
  std::vector<Probe> probes;
  for (const HostRecords* host : SampleHosts(hosts, telling))
    probes.push_back(ErrorProbe(*host, static_cast<std::uint32_t>(probes.size())));
  return RunProbes(probes, step_ns);
}

std::vector<Mark> MarkLogsInTelemetry(const FaultRecords& records, std::span<const HostLoad> loads) {
  if (loads.empty()) return {};
  std::map<std::string, HostRecords> hosts;
  AttachLogs(records.log, hosts);
  AttachLoads(loads, hosts);
  const auto telling = [](const HostRecords& host) { return host.load != nullptr && !host.load->outages.empty(); };
  std::vector<Probe> probes;
  std::uint32_t number = 0;
  for (const HostRecords* host : SampleHosts(hosts, telling)) {
    const HostLoad& load = *host->load;
    const Trace silence{OutageEdges(load, &Interval::from), Interval{0, kWindDownNs}.Widened(SlackNs(load)), {}};
    const Trace return_to_life{OutageEdges(load, &Interval::until), Interval{0, kBootNs}.Widened(SlackNs(load)), {}};
    probes.push_back({.host = number, .times = host->errors, .traces = {silence}, .covered = WholeSpan(load)});
    // A boot and the driver's loading are one restart.
    probes.push_back({.host = number++,
                      .times = Thinned(host->restarts, kBootNs),
                      .traces = {return_to_life},
                      .covered = WholeSpan(load)});
  }
  return RunProbes(probes, kStepNs);
}

std::size_t CountJobEdgesSeen(const FaultRecords& records, std::span<const HostLoad> loads) {
  if (loads.empty()) return 0;
  std::map<std::string, HostRecords> hosts;
  AttachJobs(records, hosts);
  AttachLoads(loads, hosts);
  std::set<TimeNs> edges;
  for (const auto& [name, host] : hosts) {
    if (host.load == nullptr) continue;
    const Interval inside = host.load->observed.front().Spanning(host.load->observed.back()).Widened(-kStartUpNs);
    for (const Allocation* job : host.jobs) {
      for (const std::optional<TimeNs>& time : {job->start, job->end}) {
        if (time && job->gpus != 0 && inside.Contains(*time)) edges.insert(*time);
      }
    }
  }
  return edges.size();
}

}  // namespace gputriage::clocks
