#include "history/history.h"

#include <fmt/core.h>

#include <mutex>

#include "base/error.h"
#include "base/text.h"
#include "history/cards.h"
#include "history/changes.h"
#include "history/daily_ledger.h"
#include "history/trends.h"

namespace gputriage::history {
namespace {

constexpr int kApplicationId = 0x47505554;  // "GPUT"
constexpr int kHistoryVersion = 1;

// docs/history.md describes these.
constexpr const char* kTables = R"(
CREATE TABLE runs (run INTEGER PRIMARY KEY, at REAL NOT NULL, since REAL, until REAL);
CREATE TABLE findings (
  id TEXT PRIMARY KEY, kind TEXT NOT NULL, severity TEXT NOT NULL, state TEXT NOT NULL, cause TEXT, host TEXT, gpu INTEGER,
  gpu_uuid TEXT, gpu_serial TEXT, pci TEXT, owner TEXT, job_ids TEXT, first_seen REAL, last_seen REAL, message TEXT, advice TEXT,
  command TEXT, gpu_hours_lost REAL, as_of REAL, hosts TEXT, needs TEXT, merged_ids TEXT, first_run INTEGER, last_run INTEGER,
  returns INTEGER NOT NULL DEFAULT 0);
CREATE TABLE silences (id TEXT NOT NULL, entry TEXT NOT NULL, severity TEXT NOT NULL, kind TEXT NOT NULL, PRIMARY KEY (id, entry));
CREATE TABLE cards (card TEXT PRIMARY KEY, uuid TEXT, serial TEXT, model TEXT);
CREATE INDEX cards_by_serial ON cards (serial);
CREATE TABLE seats (card TEXT NOT NULL, host TEXT NOT NULL, gpu INTEGER, pci TEXT, since REAL, until REAL);
CREATE INDEX seats_by_card ON seats (card);
CREATE INDEX seats_by_host ON seats (host);
CREATE TABLE incidents (
  incident INTEGER PRIMARY KEY, card TEXT NOT NULL, host TEXT NOT NULL, pci TEXT, since REAL NOT NULL, until REAL NOT NULL,
  is_dated INTEGER NOT NULL, codes TEXT NOT NULL, name TEXT, counts_against_card INTEGER NOT NULL, lines TEXT, run INTEGER NOT NULL);
CREATE INDEX incidents_by_card ON incidents (card, until);
CREATE INDEX incidents_by_host ON incidents (host, pci, until);
CREATE TABLE killed_jobs (card TEXT NOT NULL, job TEXT NOT NULL, at REAL NOT NULL, gpu_hours_lost REAL, PRIMARY KEY (card, job, at));
CREATE TABLE outages (card TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL, PRIMARY KEY (card, since));
CREATE TABLE counters (card TEXT NOT NULL, name TEXT NOT NULL, value REAL NOT NULL, at REAL, PRIMARY KEY (card, name)) WITHOUT ROWID;
CREATE TABLE heat (card TEXT NOT NULL, day REAL NOT NULL, host TEXT NOT NULL, resistance_ratio REAL NOT NULL, PRIMARY KEY (card, day)) WITHOUT ROWID;
CREATE TABLE ledger (
  host TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL, model TEXT, job TEXT, user TEXT, account TEXT, partition TEXT,
  namespace TEXT, allocated_h REAL, seen_h REAL, metered_h REAL, is_apportioned INTEGER,
  down_h REAL, unallocated_h REAL, hung_h REAL, idle_h REAL, lost_h REAL, slowed_h REAL, working_h REAL, unobserved_h REAL,
  down_kwh REAL, unallocated_kwh REAL, hung_kwh REAL, idle_kwh REAL, lost_kwh REAL, slowed_kwh REAL, working_kwh REAL, unobserved_kwh REAL);
CREATE INDEX ledger_by_host ON ledger (host, since);
CREATE INDEX ledger_by_time ON ledger (since);
)";

void ApplyRememberedSilences(Database& history, const std::vector<diagnose::SilenceRule>& rules, TimeNs now,
                             std::vector<Finding>& findings) {
  if (rules.empty()) return;
  diagnose::SilenceMemory memory;
  history.Run("SELECT id, entry, severity, kind FROM silences", {}, [&](const Row& row) {
    memory[{row.Text(0), row.Text(1)}] = {Named(row.Text(2), Severity::kCritical),
                                          Named(row.Text(3), Kind::kForgottenDrain)};
  });
  ApplySilences(rules, now, memory, findings);
  for (const auto& [key, first] : memory)
    history.Run("REPLACE INTO silences VALUES (?, ?, ?, ?)",
                {key.first, key.second, Name(first.severity), Name(first.kind)});
}

}  // namespace

Database OpenHistory(const std::string& path, Access access) {
  Database history(path, access == Access::kWrite || path.empty());
  history.RunScript(access != Access::kRead ? "PRAGMA synchronous = EXTRA; PRAGMA cache_size = -32000; BEGIN IMMEDIATE"
                                            : "BEGIN");
  if (history.NumberOf("SELECT count(*) FROM sqlite_master") == 0) {
    if (access == Access::kRead) throw InputError(Printable(path) + ": the history holds no run yet. Give logs too.");
    history.RunScript(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", kApplicationId,
                                  kHistoryVersion, kTables));
  }
  if (history.NumberOf("PRAGMA application_id") != kApplicationId)
    throw InputError(
        Printable(path) +
        ": this database is not a history of gputriage, and was left as it is. Give --history another file.");
  if (const double version = history.NumberOf("PRAGMA user_version"); version > kHistoryVersion)
    throw InputError(fmt::format("{}: the history has version {}, but this program reads up to {}. Update gputriage.",
                                 Printable(path), version, kHistoryVersion));
  return history;
}

void Commit(Database& history) { history.RunScript("COMMIT"); }

diagnose::Diagnosis DiagnoseAndStore(Database& history, diagnose::Evidence& evidence, const RunOptions& options,
                                     RunReport& report) {
  std::mutex reading;
  evidence.wants_postings = true;
  evidence.cuts_of = [&](const std::string& host, const Interval& period) {
    const std::lock_guard lock(reading);
    return StoredCuts(history, host, period);
  };
  diagnose::Diagnosis diagnosis = diagnose::Diagnose(evidence);
  evidence.cuts_of = nullptr;

  history.Run("SELECT max(at) FROM runs", {}, [&](const Row& row) { report.previous_run = row.MaybeTime(0); });
  const std::optional<Interval>& period = diagnosis.books.period;
  history.Run("INSERT INTO runs (at, since, until) VALUES (?, ?, ?)",
              {Moment{options.now}, period ? MomentOf(period->from) : std::nullopt,
               period ? MomentOf(period->until) : std::nullopt});
  const auto run = static_cast<int>(history.NumberOf("SELECT last_insert_rowid()"));
  report.silent_hosts = FindSilentHosts(history, diagnosis.cluster);
  StoreLedger(history, evidence.records.jobs, diagnosis);
  StoreCards(history, evidence, diagnosis, run);
  AddUpIncidents(history, diagnosis);
  FollowHeat(history, diagnosis);
  report.unheard_hosts = TrackFindings(history, evidence, run, options.follows_only_waste, diagnosis);
  ApplyRememberedSilences(history, options.silences, options.now, diagnosis.findings);
  for (const Finding& finding : diagnosis.findings)
    history.Run("UPDATE findings SET state = ? WHERE id = ? AND state != 'resolved'",
                {finding.IsSilenced() ? "silenced" : "active", finding.Id()});
  diagnose::PutCostliestFirst(diagnosis.findings);
  return diagnosis;
}

}  // namespace gputriage::history
