#include "history/silent_hosts.h"

#include <algorithm>

namespace gputriage::history {
namespace {

constexpr TimeNs kLongestMissedNs = 7 * kNsPerDay;

bool IsFiltered(const ledger::Machine& machine) { return machine.digest != nullptr && machine.digest->is_filtered; }

}  // namespace

std::vector<SilentHost> FindSilentHosts(Database& history, const ledger::Cluster& cluster) {
  if (!cluster.telemetry_span || std::ranges::any_of(cluster.machines, IsFiltered)) return {};
  const Interval& span = *cluster.telemetry_span;
  std::vector<SilentHost> silent;
  // Where another run has read a host for much of this period, this one was given only some of the logs.
  history.Run(
      "SELECT host, max(until) AS last FROM ledger WHERE since >= ?1 - 86400 AND since < ?2 AND seen_h > 0 "
      "GROUP BY host HAVING last >= ?1 AND last < ?3 ORDER BY host",
      {Moment{span.from - kLongestMissedNs}, Moment{span.until}, Moment{span.from + (span.until - span.from) / 2}},
      [&](const Row& row) {
        const ledger::Machine* machine = cluster.Named(row.Text(0));
        if (machine == nullptr || machine->digest == nullptr) silent.push_back({row.Text(0), row.Time(1)});
      });
  return silent;
}

}  // namespace gputriage::history
