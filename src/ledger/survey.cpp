#include "ledger/survey.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <utility>

#include "telemetry/slowdown_point.h"

namespace gputriage::ledger {
namespace {

using telemetry::Reading;
using telemetry::RoundReader;

void Follow(std::vector<Episode>& episodes, const RoundReader& round, const Reading& reading, double share) {
  if (share > 0) {
    EpisodeAt(episodes, round).Add(round, reading, share);
  } else if (!episodes.empty()) {
    episodes.back().AddWell(round, reading);
  }
}

void Follow(Flagging& flagging, const RoundReader& round, const Reading& reading, double share) {
  if (std::isnan(share)) return;
  flagging.known_s += round.DurationS();
  flagging.readings += reading.is_fresh ? 1 : 0;
  Follow(flagging.episodes, round, reading, share);
}

class GpuWatch {
 public:
  explicit GpuWatch(const telemetry::DeviceDigest& device)
      : survey_{.slowdown = SlowdownPointOf(device)},
        highest_limit_w_(device[Metric::kPowerLimitW].Max().value_or(0)),
        has_reasons_(!device.thermal.Empty() || !device.hardware.Empty() || !device[Metric::kSwThermalS].Empty() ||
                     !device[Metric::kHwThermalS].Empty() || !device[Metric::kPowerBrakeS].Empty()),
        waste_(device) {}

  void Add(const RoundReader& round, const Reading& reading) {
    bool is_throttled = false;
    if (has_reasons_) {
      const float thermal = reading.ThermalShare();
      const float hardware = reading.HardwareShare();
      Follow(survey_.thermal, round, reading, thermal);
      Follow(survey_.hardware, round, reading, hardware);
      is_throttled = thermal > 0 || hardware > 0;
    }
    if (survey_.slowdown && !std::isnan(reading[Metric::kTempC])) {
      const double margin_c = survey_.slowdown->temp_c - reading[Metric::kTempC];
      Follow(survey_.near_slowdown, round, reading, margin_c <= kThinMarginC ? 1 : 0);
      if (margin_c <= 0) survey_.past_slowdown_s += round.DurationS();
    }
    waste_.Add(round, reading);
    if (reading.is_fresh) {
      power_.Add(round, reading);
      temp_.Add(round, reading);
    }
    if (reading[Metric::kSmClockMhz] > 0 && reading.IsBusy()) AddLoad(round, reading, is_throttled);
  }

  GpuSurvey Finish() && {
    survey_.spells = std::move(waste_).Finish();
    survey_.freezes = std::move(power_).Finish();
    if (survey_.freezes.empty()) survey_.freezes = std::move(temp_).Finish();
    double rest_s = 0;
    for (const Bin& bin : bins_) rest_s += bin.weight_s / 2;
    for (auto bin = bins_.rbegin(); bin != bins_.rend() && rest_s > 0; rest_s -= bin++->weight_s) {
      if (bin->weight_s == 0) continue;
      survey_.load.usual_clock_mhz = bin->clock_sum / bin->weight_s;
      survey_.load.usual_power_w = bin->power_sum / bin->weight_s;
    }
    return std::move(survey_);
  }

 private:
  static constexpr double kBinMhz = 40;

  struct Bin {
    double weight_s = 0;
    double clock_sum = 0;
    double power_sum = 0;
  };

  void AddLoad(const RoundReader& round, const Reading& reading, bool is_throttled) {
    const double clock_mhz = reading[Metric::kSmClockMhz];
    const double power_w = reading[Metric::kPowerW];
    if (std::isnan(power_w)) return;
    Load& load = survey_.load;
    load.duration_s += round.DurationS();
    load.readings += reading.is_fresh ? 1 : 0;
    load.lowest_clock_mhz = std::min(load.lowest_clock_mhz, clock_mhz);
    load.highest_clock_mhz = std::max(load.highest_clock_mhz, clock_mhz);
    if (is_throttled || IsLowered(reading[Metric::kPowerLimitW], highest_limit_w_)) return;
    Bin& bin = bins_[static_cast<std::size_t>(std::min<double>(clock_mhz * (1 / kBinMhz), bins_.size() - 1))];
    const double weight_s = std::max(1e-6, round.DurationS());  // a lone reading must still weigh something
    bin = {bin.weight_s + weight_s, bin.clock_sum + weight_s * clock_mhz, bin.power_sum + weight_s * power_w};
  }

  GpuSurvey survey_;
  double highest_limit_w_;
  bool has_reasons_;
  WasteWatch waste_;
  FreezeWatch power_{Metric::kPowerW};
  FreezeWatch temp_{Metric::kTempC};
  std::array<Bin, 96> bins_{};
};

// Follows which slots give true readings.
class SilenceWatch {
 public:
  explicit SilenceWatch(const Machine& machine) : machine_(machine), slots_(machine.slots.Count()) {
    for (std::uint32_t slot = 0; slot < slots_.size(); ++slot) {
      const std::vector<std::uint32_t>& cards = machine.slots.cards[slot];
      slots_[slot].device = cards.front();
      slots_[slot].seen = SeenDuring(machine.Track().devices[cards.front()])
                              .Spanning(SeenDuring(machine.Track().devices[cards.back()]));
    }
  }

  void Add(const RoundReader& round, TimeNs observed_since, std::vector<Silence>& silences) {
    std::optional<Interval> witnessed;  // the span of the slots that report now
    bool all_report = true;
    for (std::uint32_t number = 0; number < slots_.size(); ++number) {
      Slot& slot = slots_[number];
      const std::vector<std::uint32_t>& cards = machine_.slots.cards[number];
      const auto card =
          std::ranges::find_if(cards, [&](std::uint32_t i) { return round[i].is_fresh && round[i].IsLive(); });
      all_report = all_report && card != cards.end();
      if (card == cards.end()) continue;
      if (slot.open) silences[*std::exchange(slot.open, std::nullopt)].returned = round.When().from;
      slot.device = *card;
      slot.due = round.When().until;
      slot.missed = 0;
      witnessed = witnessed.value_or(slot.seen).Spanning(slot.seen);
    }
    for (std::uint32_t number = 0; number < slots_.size() && !all_report; ++number) {
      if (slots_[number].due != round.When().until) NoteMissed(number, round, witnessed, observed_since, silences);
    }
  }

 private:
  struct Slot {
    Interval seen;
    std::uint32_t device = 0;
    TimeNs due = std::numeric_limits<TimeNs>::min();  // until when its last reading stood
    std::uint64_t missed = 0;
    std::optional<std::size_t> open;
  };

  void NoteMissed(std::uint32_t number, const RoundReader& round, std::optional<Interval> witnessed,
                  TimeNs observed_since, std::vector<Silence>& silences) {
    Slot& slot = slots_[number];
    const Interval now{round.When().from, round.When().from};
    const std::vector<Interval>& stale = machine_.Track().devices[slot.device].stale;
    const auto next = std::ranges::lower_bound(stale, now.from, std::less(), &Interval::until);
    const bool is_stale = next != stale.end() && next->Touches(now);
    // GPUs that were logged one after the other say nothing about each other.
    if (!is_stale && !(witnessed && witnessed->Touches(slot.seen))) return;
    const TimeNs from = slot.missed++ == 0 || slot.open ? now.from : std::max(slot.due, observed_since);
    if (round[slot.device].IsLive()) return;  // its reading is not overdue yet
    if (!slot.open) {
      slot.open = silences.size();
      silences.push_back({.slot = number, .device = slot.device});
    }
    Silence& silence = silences[*slot.open];
    if (silence.spans.empty() || silence.spans.back().until < from) silence.spans.push_back({from});
    silence.spans.back().until = round.When().until;
    silence.rounds = slot.missed;
    silence.is_stale = silence.is_stale || is_stale;
  }

  const Machine& machine_;
  std::vector<Slot> slots_;
};

}  // namespace

double Silence::DurationS() const {
  double duration_s = 0;
  for (const Interval& span : spans) duration_s += span.DurationS();
  return duration_s;
}

Survey SurveyHost(const Machine& machine) {
  const telemetry::Track& track = machine.Track();
  Survey survey{.pace_s = PaceS(track)};
  std::vector<GpuWatch> gpus(track.devices.begin(), track.devices.end());
  SilenceWatch silence(machine);
  for (RoundReader round(track); round.Next();) {
    const Interval& when = round.When();
    if (survey.observed.empty() || survey.observed.back().until < when.from) survey.observed.push_back(when);
    survey.observed.back().until = when.until;
    if (round.NextTime() > when.until && !machine.digest->is_filtered)
      survey.gaps.push_back({when.from, round.NextTime()});
    for (std::size_t i = 0; i < gpus.size(); ++i) gpus[i].Add(round, round[i]);
    if (!machine.digest->is_filtered) silence.Add(round, survey.observed.back().from, survey.silences);
  }
  for (GpuWatch& gpu : gpus) survey.gpus.push_back(std::move(gpu).Finish());
  return survey;
}

}  // namespace gputriage::ledger
