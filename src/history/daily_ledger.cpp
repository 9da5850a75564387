#include "history/daily_ledger.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "history/kept_hosts.h"
#include "history/ledger_parts.h"

namespace gputriage::history {
namespace {

constexpr int kFirstLineColumn = 13;

using PartsByTime = std::map<Interval, LedgerPart>;

LedgerRow LedgerRowOf(const Row& row) {
  LedgerRow read{row.Text(0),
                 {row.Time(1), row.Time(2)},
                 row.Text(3),
                 {.id = row.Text(4),
                  .user = row.Text(5),
                  .account = row.Text(6),
                  .partition = row.Text(7),
                  .name_space = row.Text(8),
                  .scheduler = row.Has(8) ? Scheduler::kKubernetes : Scheduler::kSlurm},
                 {},
                 row.Number(9) * kSecondsPerHour,
                 row.Number(10) * kSecondsPerHour,
                 row.Number(11) * kSecondsPerHour,
                 row.Whole(12) != 0};
  int column = kFirstLineColumn;
  for (double& seconds : read.tally.seconds) seconds = row.Number(column++) * kSecondsPerHour;
  for (double& joules : read.tally.joules) joules = row.Number(column++) * kJoulesPerKwh;
  return read;
}

void WritePart(Database& history, const std::string& host, const Interval& when, const LedgerPart& part) {
  history.Run("DELETE FROM ledger WHERE host = ? AND since = ?", {host, Moment{when.from}});
  for (const LedgerRow& row : part.rows) {
    if (row.tally.TotalS() + row.allocated_s <= 0) continue;
    std::vector<Cell> cells = {host,
                               Moment{when.from},
                               Moment{when.until},
                               row.model,
                               row.job.id,
                               row.job.user,
                               row.job.account,
                               row.job.partition,
                               row.job.name_space,
                               row.allocated_s / kSecondsPerHour,
                               row.seen_s / kSecondsPerHour,
                               row.metered_s / kSecondsPerHour,
                               row.is_apportioned};
    for (const double seconds : row.tally.seconds) cells.emplace_back(seconds / kSecondsPerHour);
    for (const double joules : row.tally.joules) cells.emplace_back(joules / kJoulesPerKwh);
    history.Run("INSERT INTO ledger VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", cells);
  }
}

Allocation OwnersOf(const Allocation& job) {
  return {
      .id = job.id, .user = job.user, .account = job.account, .partition = job.partition, .name_space = job.name_space};
}

// Adds what the records say that each job held to its rows.
void AddAllocations(const ledger::Machine& machine, const JobTable& jobs, PartsByTime& parts) {
  for (const ledger::Stay& stay : machine.stays) {
    const Allocation& job = jobs.jobs[stay.run];
    auto part = parts.lower_bound({stay.when.from - kNsPerDay, 0});
    for (; part != parts.end() && part->first.from < stay.when.until; ++part) {
      const double held_s = stay.when.Within(part->first).DurationS() * stay.gpus * stay.card_share;
      if (held_s <= 0) continue;
      std::vector<LedgerRow>& rows = part->second.rows;
      auto row = std::ranges::find(rows, job.id, [](const LedgerRow& known) { return known.job.id; });
      if (row == rows.end())
        row = rows.insert(row, {machine.name, part->first, std::string(machine.model), OwnersOf(job)});
      row->allocated_s += held_s;
    }
  }
}

class HostLedger {
 public:
  HostLedger(Database& history, const ledger::Cluster& cluster, const ledger::Machine& machine, const Interval& span)
      : history_(history), host_(KeptHostName(history, cluster, machine.name)) {
    history.Run("SELECT * FROM ledger WHERE host = ? AND since >= ? AND since < ? ORDER BY rowid",
                {host_, Moment{span.from - kNsPerDay}, Moment{span.until}}, [&](const Row& row) {
                  LedgerRow read = LedgerRowOf(row);
                  stored_[read.when].rows.push_back(std::move(read));
                });
  }

  // The run was cut at the ends of the stored parts, so each of its own lies in one of those or in none.
  void Add(const PartsByTime& parts, const std::set<std::string>& killed_jobs) {
    for (auto part = parts.begin(); part != parts.end();) {
      auto stored = stored_.upper_bound({part->first.from, std::numeric_limits<TimeNs>::max()});
      const bool is_known = stored != stored_.begin() && (--stored)->first.Contains(part->first.from);
      const auto end = is_known ? parts.lower_bound({stored->first.until, 0}) : std::next(part);
      // A stored part is replaced as one.
      Interval when = part->first;
      LedgerPart joined;
      for (; part != end; ++part) {
        when = when.Spanning(part->first);
        std::ranges::copy(part->second.rows, std::back_inserter(joined.rows));
      }
      if (!is_known) {
        // Time of which nothing at all is known is left for a run that knows more.
        const auto says_something = [](const LedgerRow& row) {
          return !row.job.id.empty() || row.tally.Seconds(LedgerLine::kUnobserved) < row.tally.TotalS();
        };
        if (std::ranges::any_of(joined.rows, says_something) || joined.Sum(&LedgerRow::seen_s) > 0)
          WritePart(history_, host_, when, joined);
      } else if (when == stored->first) {
        const auto lost_shares = stored->second.LostShares();
        stored->second.Merge(std::move(joined));
        // This run may lack the log that showed the fault.
        for (const auto& [job_id, share] : lost_shares) {
          if (!killed_jobs.contains(job_id)) stored->second.LoseWork(job_id, share);
        }
        WritePart(history_, host_, when, stored->second);
      } else if (stored->second.Sum(&LedgerRow::seen_s) == 0 && joined.Sum(&LedgerRow::seen_s) > 0) {
        Carve(stored_.extract(stored), when, std::move(joined));
      }
    }
  }

  void AddLateJobs(const ledger::Machine& machine, const JobTable& jobs) {
    PartsByTime records;
    for (const auto& [when, part] : stored_) records[when];
    AddAllocations(machine, jobs, records);
    for (auto& [when, part] : stored_) {
      if (part.AddLateJobs(records[when].rows)) WritePart(history_, host_, when, part);
    }
  }

  // For the parts that begin before `booked_from`, which this run could not book itself.
  void LoseWork(const Allocation& job, const Interval& lost, TimeNs booked_from) {
    const Interval ran = ledger::RunOf(job).value_or(lost);
    for (auto& [when, part] : stored_) {
      const Interval held = ran.Within(when);
      if (when.from >= booked_from || held.Empty()) continue;
      if (part.LoseWork(job.id, lost.Within(held).DurationS() / held.DurationS()))
        WritePart(history_, host_, when, part);
    }
  }

 private:
  // Readings have come for some of a time that had only records.
  void Carve(PartsByTime::node_type stored, const Interval& when, LedgerPart read) {
    const Interval whole = stored.key();
    for (const Interval& rest : {Interval{whole.from, when.from}, Interval{when.until, whole.until}}) {
      if (!rest.Empty())
        WritePart(history_, host_, rest, stored.mapped().Remainder(whole, read, when.DurationS(), rest));
    }
    if (read.Sum(&LedgerRow::allocated_s) == 0)
      read.AddLateJobs(stored.mapped().Remainder(whole, {}, whole.DurationS() - when.DurationS(), when).rows);
    WritePart(history_, host_, when, read);
  }

  Database& history_;
  std::string host_;
  PartsByTime stored_;
};

std::vector<Claim> LostWork(const std::vector<Finding>& findings) {
  std::vector<Claim> claims;
  for (const Finding& finding : findings) {
    std::ranges::copy_if(finding.claims, std::back_inserter(claims),
                         [](const Claim& claim) { return claim.line == LedgerLine::kLost && claim.run; });
  }
  return claims;
}

// A job's work was stored as such until the day on which a fault threw it away.
void LoseEarlierWork(Database& history, const ledger::Cluster& cluster, const Allocation& job, const Interval& lost,
                     TimeNs booked_from) {
  for (const std::uint32_t node : job.nodes)
    HostLedger(history, cluster, cluster.machines[cluster.MachineOfNode(node)], lost).LoseWork(job, lost, booked_from);
}

}  // namespace

std::vector<TimeNs> StoredCuts(Database& history, const std::string& host, const Interval& period) {
  std::vector<TimeNs> cuts;
  for (const std::string& spelling : KeptSpellings(history, host)) {
    history.Run("SELECT DISTINCT since, until FROM ledger WHERE host = ? AND since >= ? AND since < ?",
                {spelling, Moment{period.from - kNsPerDay}, Moment{period.until}}, [&](const Row& row) {
                  cuts.insert(cuts.end(), {row.Time(0), row.Time(1)});
                });
  }
  return cuts;
}

void StoreLedger(Database& history, const JobTable& jobs, const diagnose::Diagnosis& diagnosis) {
  const ledger::Books& books = diagnosis.books;
  if (!books.period || !books.is_exact) return;
  const std::vector<Claim> lost_work = LostWork(diagnosis.findings);
  std::set<std::string> killed_jobs;
  for (const Claim& claim : lost_work) killed_jobs.insert(jobs.jobs[claim.run.value()].id);
  auto posting = books.postings.begin();
  for (std::uint32_t number = 0; number < diagnosis.cluster.machines.size(); ++number) {
    const ledger::Machine& machine = diagnosis.cluster.machines[number];
    PartsByTime parts;
    for (; posting != books.postings.end() && posting->machine == number; ++posting) {
      if (!posting->when) continue;
      const Interval when{ToStoredPrecision(posting->when->from), ToStoredPrecision(posting->when->until)};
      if (when.Empty()) continue;
      parts[when].rows.push_back({machine.name, when, std::string(posting->model),
                                  posting->run ? OwnersOf(jobs.jobs[*posting->run]) : Allocation(), posting->tally, 0,
                                  posting->seen_s, posting->metered_s});
    }
    AddAllocations(machine, jobs, parts);
    Interval span = *books.period;
    for (const ledger::Stay& stay : machine.stays) span = span.Spanning(stay.when);
    HostLedger stored(history, diagnosis.cluster, machine, span);
    stored.Add(parts, killed_jobs);
    stored.AddLateJobs(machine, jobs);
  }
  for (const Claim& claim : lost_work)
    LoseEarlierWork(history, diagnosis.cluster, jobs.jobs[claim.run.value()], claim.when,
                    ToStoredPrecision(books.period->from));
}

double StoredLossS(Database& history, const ledger::Cluster& cluster, const Allocation& job) {
  const std::optional<Interval> ran = ledger::RunOf(job);
  if (!ran) return 0;
  double lost_h = 0;
  for (const std::uint32_t node : job.nodes) {
    lost_h += history.NumberOf(
        "SELECT total(lost_h + hung_h) FROM ledger WHERE host = ?1 AND job = ?2 AND since >= ?3 - 86400 AND until > ?3 "
        "AND since < ?4",
        {KeptHostName(history, cluster, cluster.machines[cluster.MachineOfNode(node)].name), job.id, Moment{ran->from},
         Moment{ran->until}});
  }
  // A requeued job's other runs share its rows.
  return std::min(lost_h * kSecondsPerHour, ran->DurationS() * job.gpus.value_or(0) * job.card_share);
}

void ReadLedger(Database& history, const TimeWindow& window, const std::function<void(LedgerRow)>& visit) {
  constexpr TimeNs kFarNs = 4'000'000'000 * kNsPerSecond;
  history.Run(
      "SELECT * FROM ledger WHERE since >= ?1 - 86400 AND since < ?2 AND since + until >= 2 * ?1 AND since + until < 2 "
      "* ?2 ORDER BY since",
      {Moment{window.since.value_or(0)}, Moment{window.until.value_or(kFarNs)}},
      [&](const Row& row) { visit(LedgerRowOf(row)); });
}

}  // namespace gputriage::history
