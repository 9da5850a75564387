#include "ledger/stretches.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <tuple>
#include <utility>

#include "telemetry/device_totals.h"

namespace gputriage::ledger {
namespace {

bool IsStronger(const Claim& claim, const Claim& other) {
  // Of two that explain a dead GPU or lost work alike, the earlier is the cause.
  return std::tuple(claim.is_traced, claim.share, other.when.from) >
         std::tuple(other.is_traced, other.share, claim.when.from);
}

Interval OutageOf(const Outage& outage) {
  return {outage.start, outage.end.value_or(std::numeric_limits<TimeNs>::max())};
}

std::span<Stretch> Inside(std::vector<Stretch>& stretches, const Interval& when) {
  const auto start = [](const Stretch& stretch) { return stretch.when.from; };
  const auto first = std::ranges::lower_bound(stretches, when.from, std::less(), start);
  return {first, std::ranges::lower_bound(first, stretches.end(), when.until, std::less(), start)};
}

void ApplyClaims(std::uint32_t slot, std::span<const Claimant> claimants, std::vector<Stretch>& stretches) {
  for (const Claimant& claimant : claimants) {
    if (claimant.claim->slot.value_or(slot) != slot) continue;
    const Claim& claim = *claimant.claim;
    for (Stretch& stretch : Inside(stretches, claim.when)) {
      if (claim.run && !(stretch.tenancy && stretch.tenancy->run == *claim.run)) continue;
      const Claimant*& best = stretch.claimants[static_cast<std::size_t>(claim.line)];
      if (best == nullptr || IsStronger(claim, *best->claim)) best = &claimant;
    }
  }
}

void AddHolder(Stretch& stretch, const Tenancy& tenancy) {
  if (!stretch.tenancy && stretch.sharers.empty() && !tenancy.share) {
    stretch.tenancy = tenancy;
    return;
  }
  if (stretch.tenancy) stretch.sharers.push_back(*std::exchange(stretch.tenancy, std::nullopt));
  stretch.sharers.push_back(tenancy);
  double held = 0;
  for (const Tenancy& sharer : stretch.sharers) held += sharer.share.value_or(1);
  stretch.held_share = std::min(1.0, held);
}

// A stretch for each holder of a shared card, and one for what none of them held. The holders have all the energy.
std::vector<Stretch> DivideShared(std::vector<Stretch> stretches) {
  std::vector<Stretch> divided;
  for (Stretch& stretch : stretches) {
    const std::vector<Tenancy> sharers = std::exchange(stretch.sharers, {});
    double asked = 0;
    for (const Tenancy& sharer : sharers) asked += sharer.share.value_or(1);
    for (const Tenancy& sharer : sharers) {
      Stretch& part = divided.emplace_back(stretch);
      const double of_held = sharer.share.value_or(1) / asked;
      part.tenancy = sharer;
      part.share = of_held * stretch.held_share;
      for (double& seconds : part.seconds) seconds *= part.share;
      for (double& joules : part.joules) joules *= of_held;
      part.time = {};
      part.time.Add(stretch.time, part.share);
      part.time.energy_j = stretch.time.energy_j * of_held;
    }
    if (sharers.empty()) {
      divided.push_back(std::move(stretch));
    } else if (stretch.held_share < 1) {
      Stretch& rest = divided.emplace_back(Stretch{
          .when = stretch.when, .share = 1 - stretch.held_share, .is_out_of_service = stretch.is_out_of_service});
      rest.seconds[static_cast<std::size_t>(Doing::kEmpty)] = rest.share * stretch.when.DurationS();
    }
  }
  return divided;
}

std::vector<Stretch> CutSlot(const Machine& machine, std::uint32_t slot, const std::vector<Tenancy>& tenancies,
                             const Interval& whole, std::vector<TimeNs> cuts, std::span<const Claimant> claimants) {
  const auto cut_at = [&](const Interval& when) { cuts.insert(cuts.end(), {when.from, when.until}); };
  const auto may_apply = [&](const Claimant& claimant) { return claimant.claim->slot.value_or(slot) == slot; };
  cut_at(whole);
  for (const Tenancy& tenancy : tenancies) cut_at(tenancy.when);
  for (const Outage* outage : machine.outages) cut_at(OutageOf(*outage));
  for (const Claimant& claimant : claimants) {
    if (may_apply(claimant)) cut_at(claimant.claim->when);
  }
  std::erase_if(cuts, [&](TimeNs time) { return time < whole.from || time > whole.until; });
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());

  std::vector<Stretch> stretches;
  stretches.reserve(cuts.size());
  for (std::size_t i = 1; i < cuts.size(); ++i) stretches.push_back({{cuts[i - 1], cuts[i]}});
  for (const Tenancy& tenancy : tenancies) {
    for (Stretch& stretch : Inside(stretches, tenancy.when)) AddHolder(stretch, tenancy);
  }
  for (const Outage* outage : machine.outages) {
    const bool is_off = outage->kind == Outage::Kind::kPowerSaving || outage->kind == Outage::Kind::kNotYetInService;
    for (Stretch& stretch : Inside(stretches, OutageOf(*outage)))
      (is_off ? stretch.is_powered_down : stretch.is_out_of_service) = true;
  }
  ApplyClaims(slot, claimants, stretches);
  return stretches;
}

struct CardFacts {
  double empty_mib = 0;
  bool has_meter = false;
};

void AddReading(Stretch& stretch, const telemetry::Reading& reading, const CardFacts& card, double duration_s) {
  // A card's utilisation is of all its slices, held or not.
  const double util_pct = std::min(reading[Metric::kUtilPct] / stretch.held_share, 100.0);
  const Doing doing = util_pct < kIdleUtilPct
                          ? (reading[Metric::kMemUsedMib] > card.empty_mib ? Doing::kParked : Doing::kEmpty)
                      : util_pct >= 0 || reading.IsAtWork() ? Doing::kWork
                                                            : Doing::kUnknown;
  stretch.seconds[static_cast<std::size_t>(doing)] += duration_s;
  GpuTime& time = stretch.time;
  time.seen_s += duration_s;
  const double power_w =
      card.has_meter && reading[Metric::kEnergyJ] >= 0 ? reading[Metric::kEnergyJ] : reading[Metric::kPowerW];
  if (power_w >= 0) {
    stretch.joules[static_cast<std::size_t>(doing)] += power_w * duration_s;
    time.energy_j += power_w * duration_s;
    time.energy_known_s += duration_s;
  }
  if (util_pct >= 0) {
    time.util_known_s += duration_s;
    time.util_pct_s += util_pct * duration_s;
    if (doing <= Doing::kParked) time.idle_s += duration_s;
  }
  const float thermal = reading.ThermalShare();
  const float hardware = reading.HardwareShare();
  if (std::isnan(thermal) && std::isnan(hardware)) return;
  time.throttled_known_s += duration_s;
  if (doing > Doing::kParked)
    time.throttled_s += std::min(1.0F, (thermal > 0 ? thermal : 0) + (hardware > 0 ? hardware : 0)) * duration_s;
}

void AddReadings(const Machine& machine, std::vector<std::vector<Stretch>>& slots) {
  const telemetry::Track& track = machine.Track();
  std::vector<CardFacts> cards;
  for (const telemetry::DeviceDigest& device : track.devices) {
    const auto energy = EnergyOf(device, track.clock);
    cards.push_back({EmptyMemoryMib(device), energy && energy->method == telemetry::EnergyMethod::kCounter});
  }
  std::vector<std::size_t> places(machine.slots.Count());
  for (telemetry::RoundReader round(track); round.Next();) {
    const Interval& when = round.When();
    for (std::size_t slot = 0; slot < places.size(); ++slot) {
      const std::uint32_t card = CardIn(machine.slots.cards[slot], round);
      if (!round[card].IsLive() && !(round[card][Metric::kEnergyJ] >= 0)) continue;
      std::vector<Stretch>& stretches = slots[slot];
      std::size_t& place = places[slot];
      while (place < stretches.size() && stretches[place].when.until <= when.from) ++place;
      for (std::size_t i = place; i < stretches.size() && stretches[i].when.from < when.until; ++i) {
        const Claimant* dead = stretches[i].On(LedgerLine::kDown);
        const Interval shared = stretches[i].when.Within(when);
        if (dead == nullptr || !dead->claim->slot)
          AddReading(stretches[i], round[card], cards[card], shared == when ? round.DurationS() : shared.DurationS());
      }
    }
  }
}

}  // namespace

std::vector<std::vector<Stretch>> MeasureStretches(const Machine& machine, const Interval& whole,
                                                   std::span<const TimeNs> cuts, std::span<const Claimant> claimants) {
  const Tenancies tenancies = AssignSlots(machine);
  std::vector<std::vector<Stretch>> slots;
  for (std::uint32_t slot = 0; slot < machine.slot_count; ++slot)
    slots.push_back(CutSlot(machine, slot, tenancies[slot], whole, {cuts.begin(), cuts.end()}, claimants));
  if (machine.digest != nullptr) AddReadings(machine, slots);
  for (std::uint32_t slot = 0; slot < slots.size(); ++slot) {
    for (Stretch& stretch : slots[slot])
      stretch.seconds[static_cast<std::size_t>(Doing::kUnknown)] +=
          std::max(0.0, stretch.when.DurationS() - stretch.time.seen_s);
    if (std::ranges::all_of(slots[slot], [](const Stretch& stretch) { return stretch.sharers.empty(); })) continue;
    slots[slot] = DivideShared(std::move(slots[slot]));
    ApplyClaims(slot, claimants, slots[slot]);
  }
  return slots;
}

}  // namespace gputriage::ledger
