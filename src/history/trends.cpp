#include "history/trends.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/text.h"
#include "diagnose/cooling_findings.h"
#include "faults/analysis/offenders.h"
#include "history/cards.h"
#include "history/kept_hosts.h"
#include "stats/descriptive.h"
#include "thermal/creep.h"

namespace gputriage::history {
namespace {

constexpr TimeNs kRememberedNs = 180 * kNsPerDay;
constexpr std::size_t kIncidentsNoted = 3;

void TellEarlierIncidents(Database& history, const std::string& card, const Interval& within, Finding& finding) {
  auto& fault = std::get<DeviceFault>(finding.symptom);
  fault.latest_incidents.clear();
  history.Run(
      "SELECT host, pci, since, codes FROM incidents WHERE card = ? AND is_dated AND until >= ? AND since <= ? ORDER "
      "BY since",
      {card, Moment{within.from}, Moment{within.until}}, [&](const Row& row) {
        const Seat seat{row.Text(0), {.pci = row.Text(1)}};
        const auto is_seat = [&](const Seat& other) {
          return SameHost(other.host, seat.host) && (other.gpu.pci == seat.gpu.pci || other.gpu.pci.empty());
        };
        const bool has_moved = !is_seat({finding.host, finding.gpu});
        if (has_moved && std::ranges::none_of(fault.earlier_seats, is_seat)) fault.earlier_seats.push_back(seat);
        if (fault.latest_incidents.size() == kIncidentsNoted)
          fault.latest_incidents.erase(fault.latest_incidents.begin());
        fault.latest_incidents.push_back(
            {LogClock::kUtc, row.Time(2), {row.Text(3)}, 1, has_moved ? std::optional(seat) : std::nullopt});
        finding.first_seen = std::min(*finding.first_seen, row.Time(2));
      });
}

std::optional<ThermalCreep> StoredCreep(Database& history, const std::string& card, const std::string& host, TimeNs day,
                                        double rise_c) {
  std::vector<double> days;
  std::vector<double> moves;
  history.Run(
      "SELECT day, resistance_ratio FROM heat WHERE card = ? AND day >= ? AND day <= ? AND host = ? AND "
      "resistance_ratio > 0 ORDER BY day",
      {card, Moment{day - kRememberedNs}, Moment{day}, host}, [&](const Row& row) {
        days.push_back(row.Number(0) / kSecondsPerDay);
        moves.push_back(std::log(row.Number(1)));
      });
  // A creep that began lately is no straight line over all the months.
  for (std::size_t points = days.size(); points > 0; points /= 2) {
    if (const auto creep = thermal::FindCreep(std::span(days).last(points), std::span(moves).last(points), rise_c))
      return creep;
  }
  return std::nullopt;
}

}  // namespace

void AddUpIncidents(Database& history, diagnose::Diagnosis& diagnosis) {
  const auto fleet = static_cast<std::size_t>(history.NumberOf("SELECT count(*) FROM cards"));
  const auto total = static_cast<std::uint64_t>(
      history.NumberOf("SELECT count(*) FROM incidents WHERE is_dated AND counts_against_card"));
  for (Finding& finding : diagnosis.findings) {
    auto* fault = std::get_if<DeviceFault>(&finding.symptom);
    if (fault == nullptr || fault->part != Part::kGpu || !finding.Seen()) continue;
    const std::string card =
        CardName(history, KeptHostName(history, diagnosis.cluster, finding.host), finding.gpu, finding.last_seen);
    const Interval within{*finding.first_seen - kRememberedNs, *finding.last_seen + kNsPerHour};
    std::size_t count = 0;
    std::uint64_t against_it = 0;
    history.Run(
        "SELECT count(*), total(counts_against_card) FROM incidents WHERE card = ? AND is_dated AND until >= ? AND "
        "since <= ?",
        {card, Moment{within.from}, Moment{within.until}}, [&](const Row& row) {
          count = static_cast<std::size_t>(row.Whole(0));
          against_it = static_cast<std::uint64_t>(row.Whole(1));
        });
    if (count <= fault->incident_count) continue;
    fault->incident_count = count;
    TellEarlierIncidents(history, card, within, finding);
    const faults::OffenderTest test = faults::TestOffender(against_it, total, std::max(fleet, diagnosis.books.slots));
    if (!test.is_offender) continue;
    finding.kind = Kind::kRepeatOffender;
    fault->chance = test.chance;
    if (finding.resolution == Resolution::kCardReplaced) continue;
    // A reboot does not clear a card that keeps failing.
    finding.resolution.reset();
    finding.severity = std::max(finding.severity, Severity::kWarning);
    finding.gpus_at_stake = std::max(1.0, finding.gpus_at_stake);
    if (finding.remedy != Remedy::kReplaceGpu) finding.remedy = Remedy::kTestOrReplace;
  }
}

void FollowHeat(Database& history, diagnose::Diagnosis& diagnosis) {
  std::set<std::string> ids;
  for (const Finding& finding : diagnosis.findings) {
    ids.insert(finding.Id());
    for (const Finding& part : finding.parts) ids.insert(part.Id());
  }
  for (const thermal::NodeAssessment& node : diagnosis.cooling) {
    if (node.host->gpus.clock != telemetry::Clock::kUtc) continue;
    const Interval whole = node.host->gpus.Whole();
    const TimeNs day = std::midpoint(whole.from, whole.until) / kNsPerDay * kNsPerDay;
    const auto is_measured = [](const thermal::GpuAssessment& gpu) { return gpu.loaded && gpu.resistance_c_per_w > 0; };
    // Against other neighbours the ratio would jump, so only days on which all were loaded count.
    if (node.gpus.size() < 2 || !std::ranges::all_of(node.gpus, is_measured)) continue;
    const std::string host = KeptHostName(history, diagnosis.cluster, node.host->host);
    for (const thermal::GpuAssessment& gpu : node.gpus) {
      std::vector<double> others;
      for (const thermal::GpuAssessment& other : node.gpus) {
        if (&other != &gpu) others.push_back(*other.resistance_c_per_w);
      }
      const std::string card = CardName(history, host, gpu.device->identity, whole.until);
      history.Run("REPLACE INTO heat VALUES (?, ?, ?, ?)",
                  {card, Moment{day}, host, *gpu.resistance_c_per_w / stats::Median(others)});
      const auto creep = StoredCreep(history, card, host, day, stats::Median(others) * gpu.power_w.value_or(0));
      if (!creep) continue;
      Finding finding = diagnose::CreepFinding(node, gpu.device->identity, *creep);
      finding.first_seen = day - FromSeconds(creep->days * kSecondsPerDay);
      if (!ids.contains(finding.Id())) diagnosis.findings.push_back(std::move(finding));
    }
  }
}

}  // namespace gputriage::history
