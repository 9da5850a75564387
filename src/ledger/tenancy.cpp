#include "ledger/tenancy.h"

#include <algorithm>
#include <utility>

#include "ledger/slot_matcher.h"

namespace gputriage::ledger {
namespace {

std::optional<std::uint32_t> SlotOf(const Machine& machine, const GpuIdentity& gpu) {
  if (machine.slots.Count() == 0)
    return gpu.index && std::cmp_less(*gpu.index, machine.slot_count) ? std::optional<std::uint32_t>(*gpu.index)
                                                                      : std::nullopt;
  const std::optional<std::uint32_t> device = machine.FindGpu(gpu);
  return device ? std::optional(machine.slots.of_device[*device]) : std::nullopt;
}

// False, and nothing is taken, unless all of its seats are known.
bool TakeStatedSeats(const Machine& machine, const Stay& stay, SlotCalendar& calendar) {
  const auto is_known = [&](const HeldGpu* seat) { return SlotOf(machine, seat->gpu).has_value(); };
  if (stay.seats.empty() || !std::ranges::all_of(stay.seats, is_known)) return false;
  for (const HeldGpu* seat : stay.seats) {
    const std::optional<double> share = seat->share || stay.card_share == 1 ? seat->share : stay.card_share;
    calendar.State(SlotOf(machine, seat->gpu).value_or(0),
                   {seat->when.value_or(stay.when).Within(stay.when), stay.run,
                    seat->by_label ? Holding::kLabel : Holding::kRecord, share});
  }
  return true;
}

// Nothing shows which cards these slices were on, so any with room will do for the hours.
void TakeSlices(const Machine& machine, const Stay& stay, SlotCalendar& calendar) {
  for (std::uint32_t slice = 0, slot = 0; slice < stay.gpus && slot < machine.slot_count;) {
    if (calendar.Load(slot, stay.when.from) + stay.card_share > 1.001) {
      ++slot;
    } else {
      calendar.State(slot, {stay.when, stay.run, Holding::kUnknown, stay.card_share});
      ++slice;
    }
  }
}

}  // namespace

Tenancies AssignSlots(const Machine& machine) {
  SlotCalendar calendar(machine.slot_count);
  std::vector<const Stay*> unseated;
  for (const Stay& stay : machine.stays) {
    if (!TakeStatedSeats(machine, stay, calendar)) unseated.push_back(&stay);
  }
  std::vector<Stay> sharing;
  for (const Stay* stay : unseated) {
    if (stay->card_share < 1) continue;
    if (stay->gpus < machine.slot_count) sharing.push_back(*stay);
    for (std::size_t slot = 0; slot < machine.slot_count && stay->gpus >= machine.slot_count; ++slot)
      calendar.Take(slot, {stay->when, stay->run});
  }
  if (!sharing.empty()) MatchSlots(machine, std::move(sharing), calendar);
  for (const Stay* stay : unseated) {
    if (stay->card_share < 1) TakeSlices(machine, *stay, calendar);
  }
  return std::move(calendar).Finish();
}

}  // namespace gputriage::ledger
