#include <fmt/core.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/thresholds.h"
#include "report/findings/symptom_words.h"

namespace gputriage::report {
namespace {

std::string DescribeSlowdownPoint(const SlowdownPoint& point) {
  constexpr std::array kOrigins = {"as the GPU reports", "by the margin that the GPU reports (T.Limit)",
                                   "assumed from the model, as the log does not give it",
                                   "assumed, as neither the log nor the model gives it"};
  return fmt::format("Slowdown starts at {:.0f} °C, {}.", point.temp_c,
                     kOrigins.at(static_cast<std::size_t>(point.source)));
}

std::string DescribeClocks(const ClockDeficit& deficit) {
  constexpr std::array kPeers = {"its peers on the node held", "its peers across the fleet held",
                                 "at other times it held"};
  return fmt::format("Under load it held {:.0f} MHz at {:.0f} W; {} {:.0f} MHz at {:.0f} W.", deficit.clock_mhz,
                     deficit.power_w, kPeers.at(static_cast<std::size_t>(deficit.peers)), deficit.peer_clock_mhz,
                     deficit.peer_power_w);
}

std::string ExplainDeficit(const Finding& finding, const ClockDeficit& deficit) {
  if (finding.cause == Cause::kClock) return "A clock setting held it down.";
  if (finding.cause == Cause::kPowerCap && deficit.limit_w && deficit.peer_limit_w) {
    return fmt::format("Its power limit {} {:.0f} W and the usual one is {:.0f} W, which explains the lower clock.",
                       finding.resolution ? "was" : "is", *deficit.limit_w, *deficit.peer_limit_w);
  }
  if (finding.cause == Cause::kPowerCap)
    return "It was at its power cap while it drew less than they did, so its limit is lower.";
  if (deficit.hot_memory_c) return fmt::format("Meanwhile its memory reached {:.0f} °C.", *deficit.hot_memory_c);
  if (finding.cause == Cause::kHeat && deficit.peak_c && deficit.slowdown)
    return fmt::format("Meanwhile it reached {:.0f} °C, which is consistent with thermal throttling. {}",
                       *deficit.peak_c, DescribeSlowdownPoint(*deficit.slowdown));
  if (deficit.is_doubtful) return "A heavier job at the power cap, or another model, would look the same.";
  return deficit.has_reasons ? "No lasting throttle reason explains it."
                             : "The log has no throttle reasons to explain it.";
}

std::string DescribeCreep(const ThermalCreep& creep) {
  return fmt::format(
      "Its thermal resistance rose steadily by {:.0f}% ({:.1f} °C) against its neighbours' in {:.0f} days.",
      100 * creep.resistance_gain, creep.gain_c, creep.days);
}

std::string_view WhatMostGpusDid(Kind kind) {
  switch (kind) {
    case Kind::kThermalThrottle:
      return "were thermally throttled";
    case Kind::kHardwareThrottle:
      return "were slowed by their hardware";
    case Kind::kClockDeficit:
      return "ran at a lower clock than their peers";
    case Kind::kLowThermalMargin:
      return "ran close to thermal slowdown";
    case Kind::kFrozenSensor:
      return "had a frozen reading";
    case Kind::kGpuFault:
      return "were dead";
    default:
      return "went missing";
  }
}

std::string_view BecauseOfLimit(const Finding& finding) {
  return finding.cause != Cause::kPowerCap ? "" : ", because of a lower power limit";
}

}  // namespace

FindingWords Tell(const Finding& finding, const ClockDeficit& deficit) {
  return {fmt::format("{} ran at a clock {} below {} {}{}.", PlaceOf(finding),
                      Percent(1 - deficit.clock_mhz / deficit.peer_clock_mhz),
                      deficit.peers == ClockDeficit::Peers::kItself ? "its usual one" : "its peers'",
                      deficit.is_lasting ? "for " + HowLong(finding, deficit.duration_s, deficit.episodes)
                                         : "in a log too short to tell whether it lasts",
                      deficit.hot_memory_c ? ", because its memory was too hot" : BecauseOfLimit(finding)),
          {DescribeClocks(deficit), ExplainDeficit(finding, deficit)}};
}

FindingWords Tell(const Finding& finding, const Throttling& throttling) {
  const bool by_heat = finding.kind == Kind::kThermalThrottle;
  const std::string readings = fmt::format("in {} of {} readings", throttling.flagged_readings, throttling.readings);
  const bool has_length = throttling.duration_s > 0 && (throttling.from_counter || finding.severity != Severity::kInfo);
  FindingWords words{fmt::format("{} was {} {}.", PlaceOf(finding),
                                 by_heat ? "thermally throttled" : "slowed by its hardware",
                                 has_length ? fmt::format("{} of the time ({})", Percent(throttling.share),
                                                          HowLong(finding, throttling.duration_s, throttling.episodes))
                                            : readings)};
  std::vector<std::string>& evidence = words.evidence;
  if (by_heat && throttling.peak_c) {
    evidence.push_back(fmt::format(
        "It reached {:.0f} °C{}.", *throttling.peak_c,
        throttling.peak_memory_c ? fmt::format(", and its memory {:.0f} °C", *throttling.peak_memory_c) : ""));
  }
  if (throttling.by_hardware_share > 0) {
    evidence.push_back(
        fmt::format("{} {} of the time.",
                    by_heat ? "The hardware's own thermal slowdown was on" : "The machine applied the power brake",
                    Percent(throttling.by_hardware_share)));
  } else if (!by_heat) {
    evidence.emplace_back("Hardware slowdown was on with no thermal reason, which points to the power supply.");
  }
  evidence.push_back(throttling.from_counter ? "The time comes from the driver's own counter."
                                             : "The driver gave the reason " + readings + ".");
  if (throttling.clock) evidence.push_back(DescribeClocks(*throttling.clock));
  if (throttling.was_cool_and_idle) evidence.emplace_back("It was cool and idle, so the flag may be spurious.");
  return words;
}

FindingWords Tell(const Finding& finding, const ThinMargin& margin) {
  FindingWords words{
      fmt::format("{} reached {:.0f} °C, {} its {}slowdown point.", PlaceOf(finding), margin.peak_c,
                  margin.least_margin_c > 0 ? fmt::format("{:.0f} °C short of", margin.least_margin_c) : "at or past",
                  margin.slowdown.IsAssumed() ? "assumed " : ""),
      {DescribeSlowdownPoint(margin.slowdown)}};
  if (margin.duration_s > 0)
    words.evidence.push_back(
        fmt::format("It was within {:.0f} °C of that for {}.", kThinMarginC, HowLong(finding, margin.duration_s)));
  return words;
}

FindingWords Tell(const Finding& finding, const ThermalCreep& creep) {
  return {fmt::format("The cooling of {} is getting worse.", PlaceOf(finding)), {DescribeCreep(creep)}};
}

FindingWords Tell(const Finding& finding, const HotGpu& hot) {
  const std::string_view runs = finding.resolution    ? "ran"
                                : !hot.is_sure        ? "may run"
                                : hot.recent_excess_c ? "now runs"
                                                      : "runs";
  FindingWords words{
      fmt::format("{} {} {:.0f} °C hotter than its power and slot predict.", PlaceOf(finding), runs,
                  hot.recent_excess_c.value_or(hot.excess_c)),
      {fmt::format("Under load{} it averaged {:.1f} °C at {:.0f} W, where {:.1f} °C is expected: {:.1f} °C more{}.",
                   hot.recent_excess_c ? ", over the whole log," : "", hot.temp_c, hot.power_w,
                   hot.temp_c - hot.excess_c, hot.excess_c,
                   hot.excess_ci95_c
                       ? fmt::format(" (95%: {:.1f} to {:.1f})", hot.excess_ci95_c->first, hot.excess_ci95_c->second)
                       : ""),
       hot.peer_nodes ? fmt::format("Its slot's effect was learnt from {}.", Count(*hot.peer_nodes, "other node"))
                      : "It is compared with the hottest group of alike GPUs in its own node."}};
  if (hot.creep || hot.recent_excess_c)
    words.evidence.push_back(hot.creep ? DescribeCreep(*hot.creep) : "It was cooler when the log began.");
  if (hot.by_chance_c)
    words.evidence.push_back(fmt::format(
        "In a fleet of this size and scatter, a healthy GPU may be up to {:.1f} °C over.", *hot.by_chance_c));
  return words;
}

FindingWords Tell(const Finding& finding, const HotNode& hot) {
  return {fmt::format("All of {} {} {:.0f} °C hotter than {} at the same power.", finding.host,
                      finding.resolution || hot.against_other_racks ? "ran"
                      : hot.is_sure                                 ? "runs"
                                                                    : "may run",
                      hot.excess_c, hot.against_other_racks ? "other racks' nodes" : "nodes of its model"),
          {hot.inlet_excess_c ? fmt::format("Its inlet is {:+.1f} °C from theirs.", *hot.inlet_excess_c)
                              : "Without inlet temperatures, warm air cannot be told from weak fans."}};
}

FindingWords Tell(const Finding& /*finding*/, const HotRack& rack) {
  const std::string name = ToLower(rack.rack).starts_with("rack") ? rack.rack : "rack " + rack.rack;
  const std::string nodes = rack.rack.empty()
                                ? Count(rack.hosts.size(), "node")
                                : fmt::format("{} of {} nodes of {}", rack.hosts.size(), rack.rack_nodes, name);
  return {fmt::format("{} heated up together: {}.", nodes, ListSome(rack.hosts, 6))};
}

FindingWords Tell(const Finding& finding, const NodeWide& node) {
  return {fmt::format("{} of {} GPUs on {} {}{}.", node.affected_gpus, node.gpus, finding.host,
                      WhatMostGpusDid(finding.kind), BecauseOfLimit(finding))};
}

}  // namespace gputriage::report
