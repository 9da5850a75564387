#include "diagnose/outputs/job_account.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace gputriage::diagnose {
namespace {

// The zone under which the output ends with the job, or else begins with it.
std::optional<TimeNs> FitToRun(const JobOutput& output, const Interval& dated, const Interval& run) {
  constexpr TimeNs kSlackNs = kNsPerHour / 12;
  const Interval allowed = run.Widened(kSlackNs);
  const auto fits = [&](TimeNs shift) {
    return dated.from + shift >= allowed.from && dated.until + shift <= allowed.until;
  };
  const auto meets_end = [&](TimeNs shift) { return fits(shift) && dated.until + shift >= run.until - kSlackNs; };
  const auto meets_start = [&](TimeNs shift) { return fits(shift) && dated.from + shift <= run.from + 3 * kSlackNs; };
  if (!output.lacks_zone || meets_end(0) || meets_start(0)) return 0;
  for (const TimeNs step_ns : {kNsPerHour, kNsPerHour / 2}) {
    for (TimeNs shift = -14 * kNsPerHour; shift <= 12 * kNsPerHour; shift += step_ns) {
      if (meets_end(shift) || meets_start(shift)) return shift;
    }
  }
  // An output that a requeued job added to begins before its last run.
  return allowed.Contains(dated.until) ? std::optional<TimeNs>(0) : std::nullopt;
}

}  // namespace

JobAccount::JobAccount(const JobOutput& output, const JobTable& table, std::optional<std::uint32_t> run)
    : output_(&output), table_(&table), run_(run) {
  const std::optional<Interval> period = run ? ledger::RunOf(table.jobs[*run]) : std::nullopt;
  shift_ns_ = period && output.dated ? FitToRun(output, *output.dated, *period) : 0;
}

std::vector<std::string> JobAccount::Hosts() const {
  std::set<std::string> hosts;
  if (run_) {
    for (const std::uint32_t node : Record()->nodes) hosts.insert(table_->hosts[node]);
  }
  if (hosts.empty()) {
    for (const auto& [rank, seat] : output_->seats) hosts.insert(seat.host);
    for (const auto& [address, host] : output_->hosts_by_address) hosts.insert(host);
    for (const OutputError& error : output_->errors) hosts.insert(error.first.host);
    hosts.erase("");
  }
  return {hosts.begin(), hosts.end()};
}

std::optional<TimeNs> JobAccount::Dated(std::optional<TimeNs> printed) const {
  return printed && shift_ns_ ? std::optional(*printed + *shift_ns_) : std::nullopt;
}

std::optional<TimeNs> JobAccount::LastCheckpoint(TimeNs stopped) const {
  const Progress& progress = output_->progress;
  if (!progress.checkpoint) return std::nullopt;
  const TimeNs saved = Dated(progress.checkpoint->time).value_or(stopped - FromSeconds(progress.unsaved_s));
  return std::min(stopped, run_ ? std::max(saved, Record()->start.value_or(saved)) : saved);
}

Finding JobAccount::Start(Kind kind) const {
  Finding finding{.kind = kind,
                  .severity = Severity::kWarning,
                  .subject = Printable(output_->job_id.empty() ? output_->files.front() : output_->job_id)};
  if (!output_->job_id.empty()) finding.job_ids = {output_->job_id};
  if (run_ && !Record()->Owner().empty()) finding.owner = Record()->Owner();
  return finding;
}

void JobAccount::Charge(LedgerLine line, std::optional<TimeNs> until, double duration_s, double share,
                        Finding& finding) const {
  if (duration_s <= 0) return;
  if (run_ && until && Record()->start) {
    const Interval when{std::max(*Record()->start, *until - FromSeconds(duration_s)), *until};
    finding.claims.push_back(
        {.line = line, .when = when, .share = share, .run = run_, .is_traced = line == LedgerLine::kSlowed});
  } else if (output_->world_size > 0) {
    finding.gpu_hours_lost =
        finding.gpu_hours_lost.value_or(0) + output_->world_size * share * duration_s / kSecondsPerHour;
  }
  if (finding.gpu_hours_lost || !finding.claims.empty()) finding.basis = std::max(finding.basis, Basis::kExtrapolated);
}

}  // namespace gputriage::diagnose
