#include "history/ledger_parts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <string_view>
#include <tuple>

namespace gputriage::history {
namespace {

using enum LedgerLine;

constexpr std::size_t At(LedgerLine line) { return static_cast<std::size_t>(line); }

constexpr std::array kKeptWork = {kSlowed, kWorking, kUnobserved};

double KeptWorkS(const LedgerRow& row) {
  double kept_s = 0;
  for (const LedgerLine line : kKeptWork) kept_s += row.tally.Seconds(line);
  return kept_s;
}

void Scale(LedgerRow& row, double share) {
  for (double& seconds : row.tally.seconds) seconds *= share;
  for (double& joules : row.tally.joules) joules *= share;
  for (double* amount : {&row.allocated_s, &row.seen_s, &row.metered_s}) *amount *= share;
}

// Moves up to `wanted_s` of these lines, and returns how much that was. A GPU that was held and empty was idle.
double MoveLines(LedgerRow& from, LedgerRow& to, std::initializer_list<LedgerLine> lines, double wanted_s) {
  double there_s = 0;
  for (const LedgerLine line : lines) there_s += from.tally.Seconds(line);
  const double moved_s = std::min(wanted_s, there_s);
  if (moved_s <= 0) return 0;
  const bool was_seen = from.seen_s > 0;
  for (const auto amount : {&LedgerRow::seen_s, &LedgerRow::metered_s}) {
    const double part = from.*amount * moved_s / from.tally.TotalS();
    from.*amount -= part;
    to.*amount += part;
  }
  for (const LedgerLine line : lines) {
    const LedgerLine held = line != kUnallocated ? line : was_seen ? kIdle : kUnobserved;
    for (const auto amounts : {&ledger::Tally::seconds, &ledger::Tally::joules}) {
      const double part = (from.tally.*amounts)[At(line)] * moved_s / there_s;
      (from.tally.*amounts)[At(line)] -= part;
      (to.tally.*amounts)[At(held)] += part;
    }
  }
  return moved_s;
}

std::map<std::string_view, double> AllocatedByJob(const std::vector<LedgerRow>& rows) {
  std::map<std::string_view, double> allocated_s;
  for (const LedgerRow& row : rows) allocated_s[row.job.id] += row.allocated_s;
  return allocated_s;
}

}  // namespace

double LedgerPart::Sum(double LedgerRow::*amount) const {
  return std::accumulate(rows.begin(), rows.end(), 0.0,
                         [&](double sum, const LedgerRow& row) { return sum + row.*amount; });
}

void LedgerPart::Merge(LedgerPart newer) {
  constexpr double kSame = 0.01;
  const double seen_s = Sum(&LedgerRow::seen_s);
  const double newer_seen_s = newer.Sum(&LedgerRow::seen_s);
  const bool is_as_seen = std::abs(newer_seen_s - seen_s) <= kSame * seen_s;
  const bool knows_as_many = newer.Sum(&LedgerRow::allocated_s) >= (1 - kSame) * Sum(&LedgerRow::allocated_s);
  if (rows.empty() || (is_as_seen ? knows_as_many : newer_seen_s > seen_s)) {
    std::swap(rows, newer.rows);
    if (knows_as_many) return;
  }
  AddLateJobs(newer.rows);
}

bool LedgerPart::AddLateJobs(const std::vector<LedgerRow>& records) {
  constexpr double kLeastS = 30;  // records are rounded, and a running job's end is not yet known
  std::vector<LedgerRow> late;
  const auto known_s = AllocatedByJob(rows);
  for (const auto& [id, allocated_s] : AllocatedByJob(records)) {
    const double missing_s = allocated_s - (known_s.contains(id) ? known_s.at(id) : 0);
    if (missing_s < kLeastS || rows.empty()) continue;
    const auto record =
        std::ranges::find(records, id, [](const LedgerRow& row) { return std::string_view(row.job.id); });
    late.push_back({rows[0].host, rows[0].when, rows[0].model, record->job, {}, missing_s});
  }
  if (late.empty()) return false;
  // They are moved together, so that the order of the jobs does not decide whose the idle time is.
  LedgerRow pool;
  const double wanted_s = LedgerPart{late}.Sum(&LedgerRow::allocated_s);
  double moved_s = 0;
  for (const auto& lines :
       {std::initializer_list<LedgerLine>{kHung, kIdle, kLost, kSlowed, kWorking}, {kUnobserved}, {kUnallocated}}) {
    for (LedgerRow& row : rows) {
      if (row.job.id.empty()) moved_s += MoveLines(row, pool, lines, wanted_s - moved_s);
    }
  }
  for (const LedgerRow& job : late) {
    LedgerRow& row = rows.emplace_back(pool);
    Scale(row, job.allocated_s / wanted_s);
    std::tie(row.host, row.when, row.model, row.job, row.allocated_s) =
        std::tie(job.host, job.when, job.model, job.job, job.allocated_s);
    row.is_apportioned = row.seen_s > 0;
  }
  return true;
}

bool LedgerPart::LoseWork(const std::string& job_id, double share) {
  bool has_changed = false;
  for (LedgerRow& row : rows) {
    if (row.job.id != job_id) continue;
    const double kept_s = KeptWorkS(row);
    const double moved_s = share * (kept_s + row.tally.Seconds(kLost)) - row.tally.Seconds(kLost);
    if (moved_s < 1) continue;
    for (const auto amounts : {&ledger::Tally::seconds, &ledger::Tally::joules}) {
      for (const LedgerLine line : kKeptWork) {
        const double part = (row.tally.*amounts)[At(line)] * moved_s / kept_s;
        (row.tally.*amounts)[At(line)] -= part;
        (row.tally.*amounts)[At(kLost)] += part;
      }
    }
    has_changed = true;
  }
  return has_changed;
}

std::map<std::string, double> LedgerPart::LostShares() const {
  std::map<std::string, double> shares;
  for (const LedgerRow& row : rows) {
    const double lost_s = row.tally.Seconds(kLost);
    if (lost_s > 0 && !row.job.id.empty()) shares[row.job.id] = lost_s / (lost_s + KeptWorkS(row));
  }
  return shares;
}

LedgerPart LedgerPart::Remainder(const Interval& whole, const LedgerPart& taken, double taken_s,
                                 const Interval& rest) const {
  const double left_share = 1 - taken_s / whole.DurationS();
  const bool knows_jobs = taken.Sum(&LedgerRow::allocated_s) > 0;
  const auto before_s = AllocatedByJob(rows);
  const auto gone_s = AllocatedByJob(taken.rows);
  LedgerPart left = *this;
  double nameless_s = 0;
  double nameless_left_s = 0;
  for (LedgerRow& row : left.rows) {
    nameless_left_s += left_share * row.tally.TotalS();
    if (row.job.id.empty()) {
      nameless_s += row.tally.TotalS();
      continue;
    }
    const double own_gone_s = gone_s.contains(row.job.id) ? gone_s.at(row.job.id) : 0;
    Scale(row, knows_jobs ? std::max(0.0, 1 - own_gone_s / std::max(1.0, before_s.at(row.job.id))) : left_share);
    nameless_left_s -= row.tally.TotalS();
  }
  for (LedgerRow& row : left.rows) {
    if (row.job.id.empty()) Scale(row, std::max(0.0, nameless_left_s) / std::max(1.0, nameless_s));
    Scale(row, rest.DurationS() / (left_share * whole.DurationS()));
    row.when = rest;
  }
  return left;
}

}  // namespace gputriage::history
