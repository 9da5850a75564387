#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "base/parallel.h"
#include "diagnose/faults/fault_case.h"
#include "telemetry/round_reader.h"

namespace gputriage::diagnose {
namespace {

using ledger::Cluster;
using ledger::Machine;

constexpr TimeNs kBeforeFaultNs = 600 * kNsPerSecond;

// The card that a device of the kernel log was at `time`.
std::optional<std::uint32_t> CardAt(const Machine& machine, const GpuIdentity& gpu, std::optional<TimeNs> time) {
  const std::optional<std::uint32_t> latest = machine.FindGpu(gpu);
  if (!latest || !time || !gpu.uuid.empty()) return latest;
  const std::vector<std::uint32_t>& cards = machine.slots.cards[machine.slots.of_device[*latest]];
  const auto card = std::find_if(cards.rbegin(), cards.rend(),
                                 [&](std::uint32_t i) { return SeenDuring(machine.Track().devices[i]).from <= *time; });
  return card != cards.rend() ? *card : cards.front();
}

void CompleteSeat(const Cluster& cluster, Seat& seat) {
  const Machine* machine = cluster.Named(seat.host);
  const auto device = machine != nullptr ? machine->FindGpu({.pci = seat.gpu.pci}) : std::nullopt;
  if (device && !seat.gpu.pci.empty()) seat.gpu.index = machine->Track().devices[*device].identity.index;
}

// Moves the finding to where its card is now.
std::optional<Cluster::Place> PlaceCard(const Cluster& cluster, FaultCase& fault) {
  Finding& finding = fault.finding;
  if (fault.Facts().part > Part::kSwitch) return std::nullopt;
  const std::optional<std::uint32_t> number = cluster.Find(finding.host);
  const auto card = number ? CardAt(cluster.machines[*number], finding.gpu, fault.last_error) : std::nullopt;
  std::optional<Cluster::Place> place;
  if (card) {
    place = {*number, *card};
    finding.gpu.Complete(cluster.machines[*number].Track().devices[*card].identity);
  }
  const std::optional<Cluster::Place> latest = cluster.FindCard(finding.gpu);
  if (latest && latest->machine != number && fault.last_error) {
    const Machine& machine = cluster.machines[latest->machine];
    if (const telemetry::DeviceDigest& device = machine.Track().devices[latest->device];
        SeenDuring(device).until > *fault.last_error) {
      fault.MoveTo({machine.name, device.identity});
      place = latest;
    }
  }
  for (Seat& seat : fault.Facts().earlier_seats) CompleteSeat(cluster, seat);
  for (IncidentNote& note : fault.Facts().latest_incidents) {
    if (note.earlier_seat) CompleteSeat(cluster, *note.earlier_seat);
  }
  return place;
}

void ReadAround(const Machine& machine, std::uint32_t device, TimeNs began, FaultCase& fault) {
  const std::vector<std::uint32_t>& cards = machine.slots.cards[machine.slots.of_device[device]];
  fault.is_replaced |=
      cards.back() != device && SeenDuring(machine.Track().devices[cards.back()]).until > *fault.last_error;
  const Interval before{began - kBeforeFaultNs, began};
  float peak_c = NAN;
  float power_w = NAN;
  bool has_varied = false;  // a dead GPU's last readings may go on being served
  double worked_s = 0;
  for (telemetry::RoundReader round(machine.Track(), before.from); round.Next();) {
    const telemetry::Reading& reading = round[device];
    const TimeNs time = round.When().from;
    if (reading.is_fresh && before.Touches({time, time})) peak_c = std::fmax(peak_c, reading[Metric::kTempC]);
    if (time <= *fault.last_error + kBeforeFaultNs) continue;
    has_varied = has_varied || std::abs(std::exchange(power_w, reading[Metric::kPowerW]) - power_w) > 0;
    if (reading.IsAtWork()) worked_s += round.DurationS();
  }
  if (has_varied) fault.worked_s = std::max(fault.worked_s, worked_s);
  if (std::isnan(peak_c)) return;
  fault.Facts().peak_before_c = peak_c;
  fault.Facts().usual_peak_c = machine.Track().devices[device].temp_histogram.Quantile(0.95);
}

// Whether the incident is why the GPU of `absence` went away.
bool Explains(const faults::Incident& incident, const KernelLog& log, const Machine& machine, const Finding& absence) {
  if (!incident.Blocks()) return false;
  const auto may_be_it = [&](std::uint32_t device) {
    const GpuIdentity& gpu = log.devices[device].identity;
    return log.devices[device].part == Part::kGpu &&
           (gpu.SameGpu(absence.gpu) || (incident.Has(kOffTheBusXid) && !machine.FindGpu(gpu)));
  };
  if (std::ranges::none_of(incident.devices, may_be_it)) return false;
  if (incident.cause.clock != LogClock::kUtc || !absence.Seen()) return incident.Has(kOffTheBusXid);
  // A GPU that was gone when the telemetry began may have gone at any time before.
  if (incident.Has(kOffTheBusXid) && incident.first < *absence.first_seen &&
      absence.first_seen == machine.Track().rounds.first_time)
    return true;
  const Interval around = Interval{incident.first, incident.last}.Widened(kNsPerHour);
  return std::ranges::any_of(absence.claims, [&](const Claim& claim) { return claim.when.Touches(around); });
}

void TakeOver(Finding absence, const Machine& machine, FaultCase& fault) {
  Finding& finding = fault.finding;
  const auto* silence = std::get_if<Absence>(&absence.symptom);
  const bool follows = !fault.last_error || !absence.last_seen || *absence.last_seen + kNsPerHour >= *fault.last_error;
  fault.is_gone = fault.is_gone || (!absence.resolution && (silence == nullptr || !silence->has_returned));
  fault.came_back = fault.came_back || (follows && absence.resolution == Resolution::kCameBack);
  fault.is_replaced = fault.is_replaced || absence.resolution == Resolution::kCardReplaced;
  if (!machine.FindGpu(finding.gpu) && finding.parts.empty()) finding.gpu.Complete(absence.gpu);
  finding.last_seen = std::max(finding.last_seen, absence.last_seen);
  absence.basis = Basis::kMeasured;  // the error shows that more than the collector failed
  finding.Absorb(std::move(absence));
}

}  // namespace

void FollowInTelemetry(const Evidence& evidence, const Cluster& cluster, std::vector<FaultCase>& cases,
                       std::vector<Finding>& findings) {
  ParallelFor(cases.size(), [&](std::size_t i) {
    const std::optional<Cluster::Place> place = PlaceCard(cluster, cases[i]);
    if (place && cases[i].last_error && cluster.machines[place->machine].HasDatedTelemetry())
      ReadAround(cluster.machines[place->machine], place->device,
                 evidence.faults.incidents[cases[i].faulty->incidents.back()].first, cases[i]);
  });

  std::multimap<const Machine*, std::size_t> absences;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const bool is_absence =
        std::holds_alternative<Absence>(findings[i].symptom) || std::holds_alternative<Shortage>(findings[i].symptom);
    if (is_absence && findings[i].severity != Severity::kInfo) absences.emplace(cluster.Named(findings[i].host), i);
  }
  std::vector<bool> is_taken(findings.size());
  for (FaultCase& fault : cases) {
    for (const std::size_t number : fault.faulty->incidents) {
      const faults::Incident& incident = evidence.faults.incidents[number];
      const Machine* machine = cluster.Named(evidence.records.log.devices[incident.cause.device].host);
      for (auto [entry, end] = absences.equal_range(machine); entry != end; ++entry) {
        if (is_taken[entry->second]) continue;
        Finding& absence = findings[entry->second];
        is_taken[entry->second] = Explains(incident, evidence.records.log, *machine, absence);
        if (is_taken[entry->second]) {
          TakeOver(std::move(absence), *machine, fault);
        } else if (std::holds_alternative<Shortage>(absence.symptom) && !machine->FindGpu(fault.finding.gpu)) {
          fault.host_lacks_a_gpu = true;
        }
      }
    }
    // The GPU that logged first need not be the one to blame when most of a node goes at once.
    const Machine* machine = cluster.Named(fault.finding.host);
    if (fault.finding.parts.size() > 2 && machine != nullptr && 2 * fault.finding.parts.size() > machine->slot_count)
      fault.finding.gpu = {};
  }
  std::erase_if(findings,
                [&](const Finding& finding) { return is_taken[static_cast<std::size_t>(&finding - findings.data())]; });
}

}  // namespace gputriage::diagnose
