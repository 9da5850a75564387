#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "diagnose/health/health.h"
#include "model/machine_size.h"
#include "model/thresholds.h"
#include "telemetry/round_reader.h"

// Whether a GPU's PCIe link runs at the generation and width that it could.
namespace gputriage::diagnose {
namespace {

// An idle GPU slows its link to save power, but one that a slow link starves is far from busy.
constexpr double kLinkInUsePct = 30;
// Every server that can hold a data-centre card has at least this.
constexpr double kOldestServerGeneration = 3;
constexpr double kDataCentreLanes = 16;

constexpr auto kCardGenerations = std::to_array<std::pair<std::string_view, double>>({{"p100", 3},
                                                                                      {"v100", 3},
                                                                                      {"v100s", 3},
                                                                                      {"t4", 3},
                                                                                      {"a10", 4},
                                                                                      {"a10g", 4},
                                                                                      {"a30", 4},
                                                                                      {"a40", 4},
                                                                                      {"a100", 4},
                                                                                      {"a800", 4},
                                                                                      {"l4", 4},
                                                                                      {"l20", 4},
                                                                                      {"l40", 4},
                                                                                      {"l40s", 4},
                                                                                      {"h20", 5},
                                                                                      {"h100", 5},
                                                                                      {"h200", 5},
                                                                                      {"h800", 5},
                                                                                      {"b200", 5}});

// 0 for a model that is not listed.
double CardGeneration(std::string model) {
  std::ranges::replace(model, '-', ' ');
  for (const std::string_view word : SplitWords(model)) {
    for (const auto& [name, generation] : kCardGenerations) {
      if (EqualsIgnoreCase(word, name)) return generation;
    }
  }
  return 0;
}

// A superchip's GPU reaches its processor over another link.
bool UsesPcie(const GpuIdentity& gpu) {
  return std::ranges::none_of(std::array{"GH200", "GB200", "GB300", "GB10"},
                              [&](const char* name) { return Contains(gpu.model, name); });
}

// The generation or the width of one GPU's link.
struct LinkSide {
  Metric metric = Metric::kPcieGeneration;
  double seen = 0;    // the highest reading
  double stated = 0;  // the highest that the driver says it can reach
  double card = 0;    // what the model can do, though its board may not
  bool falls_short = false;
  double in_use = 0;  // the latest; 0 where it was never seen in use
  int lower_readings = 0;

  double Best() const {
    // The driver's figure allows for the board, but also for a slot that was set to an ancient generation.
    const bool is_sound = stated >= (metric == Metric::kPcieGeneration ? kOldestServerGeneration : 1);
    return std::max({seen, stated, is_sound ? 0 : card});
  }

  // Load is a mean over the last second or so, and the link may already rest. It takes several readings to lower it.
  void Follow(const telemetry::Reading& reading) {
    const double value = reading[metric];
    const bool is_in_use = reading.IsBusy() || reading[Metric::kUtilPct] >= kLinkInUsePct;
    if (std::isnan(value) || !(is_in_use || (in_use > 0 && value > in_use))) return;
    lower_readings = value < in_use ? lower_readings + 1 : 0;
    if (lower_readings == 0 || lower_readings >= static_cast<int>(kLeastJudgedReadings)) in_use = value;
  }

  bool IsKnown() const { return in_use > 0 || seen >= Best(); }

  // A quarter of the bandwidth or less. The model alone does not say what a sound board gives.
  bool IsGlaring() const {
    if (metric == Metric::kPcieWidth) return 4 * in_use <= Best();
    return in_use + 2 <= stated || (stated == 0 && in_use < kOldestServerGeneration && in_use + 2 <= Best());
  }
};

using Link = std::array<LinkSide, 2>;

Link LinkOf(const telemetry::DeviceDigest& gpu, std::span<const telemetry::DeviceDigest> neighbours) {
  const auto side_of = [&](Metric metric, Metric highest, double card) {
    LinkSide side{metric, gpu[metric].Max().value_or(0), gpu[highest].Max().value_or(0), card};
    for (const telemetry::DeviceDigest& peer : neighbours) {
      if (peer.identity.model == gpu.identity.model) side.card = std::max(side.card, peer[metric].max);
    }
    side.falls_short = gpu[metric].min < side.Best();
    return side;
  };
  const double generation = CardGeneration(gpu.identity.model);
  return {side_of(Metric::kPcieGeneration, Metric::kPcieMaxGeneration,
                  generation > 0 ? generation : kOldestServerGeneration),
          side_of(Metric::kPcieWidth, Metric::kPcieMaxWidth, generation > 0 ? kDataCentreLanes : 0)};
}

// Some boards give a slot fewer lanes or an older generation by design, so a small shortfall needs a second witness.
Judged JudgeShortfall(const LinkSide& side, const telemetry::HostDigest& host, const GpuIdentity& gpu,
                      std::span<const telemetry::DeviceDigest> neighbours) {
  const auto better = std::ranges::count_if(neighbours, [&](const telemetry::DeviceDigest& peer) {
    return peer.identity.model == gpu.model && peer[side.metric].max > side.in_use;
  });
  const bool is_sure =
      side.IsGlaring() || side.seen > side.in_use || (better >= 3 && 2 * better > std::ssize(neighbours));
  const bool is_width = side.metric == Metric::kPcieWidth;
  Condition condition{.ailment = !is_sure   ? Ailment::kLinkBelowItsBest
                                 : is_width ? Ailment::kNarrowLink
                                            : Ailment::kSlowLink,
                      .host = host.host,
                      .gpu = gpu,
                      .part = is_width ? "x" : "Gen",
                      .figure = side.in_use,
                      .reference = side.Best()};
  const TimeNs end = host.gpus.rounds.last_time;
  if (host.gpus.clock == telemetry::Clock::kUtc) condition.when = Interval{end, end};
  return {condition};
}

}  // namespace

PcieVerdicts JudgePcieLinks(const telemetry::HostDigest& host) {
  const std::vector<telemetry::DeviceDigest>& gpus = host.gpus.devices;
  const auto neighbours = std::span(gpus).first(gpus.size() <= kMostGpusInMachine ? gpus.size() : 0);
  std::vector<Link> links;
  bool falls_short = false;
  for (const telemetry::DeviceDigest& gpu : gpus) {
    for (const LinkSide& side : links.emplace_back(LinkOf(gpu, neighbours)))
      falls_short = falls_short || side.falls_short;
  }
  if (falls_short) {
    for (telemetry::RoundReader round(host.gpus); round.Next();) {
      for (std::size_t i = 0; i < links.size(); ++i) {
        if (!round[i].is_fresh) continue;
        for (LinkSide& side : links[i]) side.Follow(round[i]);
      }
    }
  }
  PcieVerdicts verdicts;
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (!UsesPcie(gpus[i].identity) || (links[i][0].seen == 0 && links[i][1].seen == 0)) continue;
    ++verdicts.reported;
    if (std::ranges::all_of(links[i], [](const LinkSide& side) { return side.seen == 0 || side.IsKnown(); }))
      ++verdicts.examined;
    for (const LinkSide& side : links[i]) {
      if (side.in_use > 0 && side.in_use < side.Best())
        verdicts.judged.push_back(JudgeShortfall(side, host, gpus[i].identity, neighbours));
    }
  }
  return verdicts;
}

}  // namespace gputriage::diagnose
