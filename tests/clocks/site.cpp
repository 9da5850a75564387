#include "clocks/site.h"

namespace gputriage::clocks {
namespace {

Interval Shown(const WallClock& clock, Interval utc) { return {clock.Shows(utc.from), clock.Shows(utc.until)}; }

// A logger sees an edge at its next reading.
Interval Sampled(Interval exact) {
  const auto next = [](TimeNs time) { return (time + kMinute - 1) / kMinute * kMinute; };
  return {next(exact.from), next(exact.until)};
}

}  // namespace

std::uint32_t Site::AddHost() {
  const std::string name = "gpu" + std::to_string(loads.size());
  records.jobs.hosts.push_back(name);
  records.log.devices.push_back({.host = name});
  records.log.hosts.push_back({.host = name});
  loads.push_back({.host = name, .observed = {Shown(telemetry_clock, period)}, .pace_s = 60});
  loads.back().at_work.resize(1);
  return static_cast<std::uint32_t>(loads.size() - 1);
}

void Site::Job(std::uint32_t host, Interval run, const std::string& state) {
  run = Shown(job_clock, run);
  records.jobs.jobs.push_back({.id = std::to_string(records.jobs.jobs.size()),
                               .state = state,
                               .start = run.from,
                               .end = run.until,
                               .gpus = 8,
                               .nodes = {host}});
}

void Site::Work(std::uint32_t host, Interval work) {
  if (!work.Empty()) loads[host].at_work[0].push_back(Shown(telemetry_clock, Sampled(work)));
}

void Site::Error(std::uint32_t host, TimeNs time) {
  records.log.messages.push_back({.time = log_clock.Shows(time), .device = host, .code = 79, .clock = LogClock::kUtc});
}

void Site::Silence(std::uint32_t host, Interval silence) {
  loads[host].outages.push_back(Shown(telemetry_clock, Sampled(silence)));
}

std::vector<Interval> Site::RandomRuns(Random& random) const {
  std::vector<Interval> runs;
  for (TimeNs time = period.from;;) {
    const TimeNs start = time + FromSeconds(random.Uniform(300, 3 * 3600));
    time = start + FromSeconds(random.Uniform(1200, 6 * 3600));
    if (time >= period.until) return runs;
    runs.push_back({start, time});
  }
}

std::uint32_t Site::AddWorkingHost(Random& random) {
  const std::uint32_t host = AddHost();
  for (const Interval& run : RandomRuns(random)) {
    Job(host, run);
    Work(host, {run.from + FromSeconds(random.Uniform(0, 120)), run.until - FromSeconds(random.Uniform(0, 20))});
  }
  return host;
}

Alignment Site::Align(Movable jobs, Movable logs, Movable telemetry) const {
  return clocks::Align(records, loads, {{jobs, logs, telemetry}});
}

}  // namespace gputriage::clocks
