#include "history/cards.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/text.h"
#include "faults/analysis/offenders.h"
#include "history/daily_ledger.h"
#include "history/kept_hosts.h"
#include "model/metrics.h"

namespace gputriage::history {
namespace {

// A gauge, and a log that was cut by --since, date an incident a little differently.
constexpr TimeNs kSameIncidentNs = 120 * kNsPerSecond;

std::string StoreSeat(Database& history, const std::string& host, const GpuIdentity& gpu,
                      std::optional<Interval> when) {
  const std::optional<Moment> since = when ? MomentOf(when->from) : std::nullopt;
  const std::optional<Moment> until = when ? MomentOf(when->until) : std::nullopt;
  std::string card = CardName(history, host, gpu, when ? std::optional(when->from) : std::nullopt);
  history.Run(
      "INSERT INTO cards VALUES (?1, ?2, ?3, ?4) ON CONFLICT (card) DO UPDATE SET uuid = coalesce(?2, uuid), "
      "serial = coalesce(?3, serial), model = coalesce(?4, model)",
      {card, gpu.uuid, gpu.serial, gpu.model});
  // A card that comes back to a slot begins another stay, if in between it sat elsewhere or another card sat there.
  history.Run(
      "UPDATE seats SET gpu = coalesce(?3, gpu), pci = coalesce(?4, pci), since = coalesce(min(since, ?5), since, ?5), "
      "until = coalesce(max(until, ?6), until, ?6) WHERE rowid = ("
      "SELECT rowid FROM seats AS own WHERE card = ?1 AND host = ?2 AND coalesce(pci = ?4, gpu = ?3, 1) "
      "AND NOT EXISTS ("
      "SELECT 1 FROM seats WHERE (card = ?1 OR (host = ?2 AND pci = own.pci)) AND rowid != own.rowid AND "
      "since >= min(own.until, ?6) AND until <= max(own.since, ?5)) ORDER BY since LIMIT 1)",
      {card, host, gpu.index, gpu.pci, since, until});
  if (history.NumberOf("SELECT changes()") == 0)
    history.Run("INSERT INTO seats VALUES (?, ?, ?, ?, ?, ?)", {card, host, gpu.index, gpu.pci, since, until});
  return card;
}

void StoreTelemetryCards(Database& history, const std::string& host, const ledger::Machine& machine) {
  for (const telemetry::DeviceDigest& gpu : machine.Track().devices) {
    const bool is_dated = machine.HasDatedTelemetry() && gpu.samples > 0;
    const std::string card =
        StoreSeat(history, host, gpu.identity, is_dated ? std::optional(telemetry::SeenDuring(gpu)) : std::nullopt);
    for (const Metric metric : {Metric::kEccCorrected, Metric::kEccUncorrected, Metric::kUncorrectedRemaps,
                                Metric::kRetiredPages, Metric::kRemapFailed, Metric::kBeyondRepair}) {
      if (gpu[metric].Empty()) continue;
      history.Run(
          "INSERT INTO counters VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET value = ?3, at = ?4 WHERE "
          "coalesce(?4 >= at, 1)",
          {card, kMetricInfo[Index(metric)].name, gpu[metric].last_value,
           is_dated ? MomentOf(gpu[metric].last_time) : std::nullopt});
    }
  }
}

// The first line of each device and code.
std::string LinesOf(const KernelLog& log, const faults::Incident& incident) {
  constexpr std::size_t kMostLines = 8;
  constexpr std::ptrdiff_t kMostExamined = 1000;
  const auto place = [&](const Event& event) {
    return std::tuple(std::string_view(log.devices[event.device].host), event.clock, event.time);
  };
  const Event start{.time = incident.first, .device = incident.cause.device, .clock = incident.cause.clock};
  Event end = start;
  end.time = incident.last;
  std::set<std::pair<std::uint32_t, std::uint32_t>> seen;
  std::vector<std::string> lines;
  const auto first = std::ranges::lower_bound(log.messages, place(start), {}, place);
  for (auto event = first; event != log.messages.end() && place(*event) <= place(end) &&
                           event - first < kMostExamined && lines.size() < kMostLines;
       ++event) {
    const LoggedDevice& device = log.devices[event->device];
    if (std::ranges::count(incident.devices, event->device) == 0 || log.texts[event->text].empty() ||
        !seen.emplace(event->device, event->code).second)
      continue;
    const faults::Code code{device.part == Part::kSwitch               ? faults::Code::Family::kSxid
                            : (event->flags & Event::kWithoutXid) != 0 ? faults::Code::Family::kOffBus
                                                                       : faults::Code::Family::kXid,
                            event->code};
    lines.push_back(fmt::format("{}{} ({}): {}", event->clock == LogClock::kUtc ? FormatIsoTime(event->time) + " " : "",
                                code.Label(), device.identity.pci, Printable(log.texts[event->text])));
  }
  return Join(lines, "\n");
}

std::string StoreIncident(Database& history, const KernelLog& log, const ledger::Cluster& cluster,
                          const faults::Incident& incident, int run) {
  const LoggedDevice& device = log.devices[incident.cause.device];
  const ledger::Machine* machine = cluster.Named(device.host);
  const std::string host = KeptHostName(history, cluster, machine != nullptr ? machine->name : device.host);
  const bool is_dated = incident.cause.clock == LogClock::kUtc;
  Interval when{ToStoredPrecision(incident.first), ToStoredPrecision(incident.last)};
  std::string card = StoreSeat(history, host, device.identity, is_dated ? std::optional(when) : std::nullopt);
  // Under its slot too, as an earlier run may not have known which card it was.
  const Interval near = when.Widened(kSameIncidentNs);
  std::vector<int> copies;
  bool is_known_better = false;
  history.Run(
      "SELECT incident, since, until, lines FROM incidents WHERE (card = ?1 OR (host = ?2 AND pci = ?3)) AND until >= "
      "?4 AND since <= ?5 "
      "AND is_dated = ?6 AND run < ?7",
      {card, host, device.identity.pci, Moment{near.from}, Moment{near.until}, is_dated, run}, [&](const Row& row) {
        const Interval stored{row.Time(1), row.Time(2)};
        const bool holds_it = stored != when && stored.Spanning(when) == stored;
        is_known_better = is_known_better || (row.Has(3) && (holds_it || log.texts[incident.cause.text].empty()));
        copies.push_back(row.Whole(0));
      });
  if (is_known_better) return card;
  for (const int copy : copies) history.Run("DELETE FROM incidents WHERE incident = ?", {copy});
  history.Run(
      "INSERT INTO incidents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {card, host, device.identity.pci, Moment{when.from}, Moment{when.until}, is_dated, Join(incident.Labels(), ", "),
       incident.cause.code.Facts().name, faults::CountsAgainstCard(incident), LinesOf(log, incident), run});
  return card;
}

void StoreOutages(Database& history, const ledger::Cluster& cluster, const Finding& finding) {
  for (const Claim& claim : finding.claims) {
    if (claim.line != LedgerLine::kDown || !claim.slot || !finding.first_seen) continue;
    history.Run("INSERT INTO outages VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET until = max(until, ?3)",
                {CardName(history, KeptHostName(history, cluster, finding.host), finding.gpu, claim.when.from),
                 Moment{claim.when.from}, Moment{claim.when.until}});
  }
}

}  // namespace

std::string CardName(Database& history, const std::string& host, const GpuIdentity& gpu, std::optional<TimeNs> time) {
  if (!gpu.uuid.empty()) return gpu.uuid;
  std::string card = gpu.serial;
  const auto take = [&](const Row& row) { card = row.Text(0); };
  if (!card.empty()) {
    history.Run("SELECT card FROM cards WHERE serial = ? ORDER BY uuid IS NULL, card LIMIT 1", {gpu.serial}, take);
    return card;
  }
  // The card that had come last by then, or else the first that is known there.
  history.Run(
      "SELECT card FROM seats WHERE host = ?1 AND coalesce(pci = ?2, gpu = ?3, 0) "
      "ORDER BY coalesce(since > ?4, 0), abs(since - coalesce(?4, 4e9)) LIMIT 1",
      {host, gpu.pci, gpu.index, MomentOf(time)}, take);
  return !card.empty() ? card
                       : fmt::format("{}:{}", host, gpu.pci.empty() ? std::to_string(gpu.index.value_or(0)) : gpu.pci);
}

void StoreCards(Database& history, const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis, int run) {
  for (const ledger::Machine& machine : diagnosis.cluster.machines) {
    const std::string host = KeptHostName(history, diagnosis.cluster, machine.name);
    if (machine.digest != nullptr) StoreTelemetryCards(history, host, machine);
    for (std::size_t i = 0; machine.log != nullptr && i < machine.log->cards.size(); ++i) {
      const auto& [clock, time] = machine.log->cards[i].from;
      StoreSeat(history, host, machine.log->cards[i].card,
                clock == LogClock::kUtc ? std::optional(Interval{time, time}) : std::nullopt);
    }
  }
  const KernelLog& log = evidence.records.log;
  std::multimap<std::size_t, const faults::KilledJob*> killed;
  for (const faults::KilledJob& job : evidence.faults.killed_jobs) killed.emplace(job.incident, &job);
  for (std::size_t i = 0; i < evidence.faults.incidents.size(); ++i) {
    const faults::Incident& incident = evidence.faults.incidents[i];
    if (incident.origin > faults::Origin::kUnknown || log.devices[incident.cause.device].part != Part::kGpu) continue;
    const std::string card = StoreIncident(history, log, diagnosis.cluster, incident, run);
    for (auto [entry, end] = killed.equal_range(i); entry != end; ++entry) {
      const Allocation& job = evidence.records.jobs.jobs[entry->second->job];
      const ledger::Tally& tally = diagnosis.books.runs[entry->second->job].tally;
      double lost_s = tally.Seconds(LedgerLine::kLost) + tally.Seconds(LedgerLine::kHung);
      if (diagnosis.books.period && job.start < diagnosis.books.period->from && lost_s > 0)
        lost_s = std::max(lost_s, StoredLossS(history, diagnosis.cluster, job));
      history.Run(
          "INSERT INTO killed_jobs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET gpu_hours_lost = "
          "coalesce(max(gpu_hours_lost, ?4), gpu_hours_lost, ?4)",
          {card, job.id, Moment{faults::FailureTime(job).value_or(incident.first)},
           lost_s > 0 ? std::optional(lost_s / kSecondsPerHour) : entry->second->gpu_hours_lost});
    }
  }
  for (const Finding& finding : diagnosis.findings) {
    if (!std::holds_alternative<NodeWide>(finding.symptom)) StoreOutages(history, diagnosis.cluster, finding);
  }
}

}  // namespace gputriage::history
