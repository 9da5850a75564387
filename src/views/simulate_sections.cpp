#include "views/simulate_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "views/simulate_data.h"

namespace gputriage::views {
namespace {

using simulation::Moment;
using simulation::Policy;
using simulation::PolicyResult;
using simulation::Study;

constexpr double kLongestInMinutesS = 4 * kSecondsPerHour;

report::BarChart EnergyChart(const Study& study) {
  report::BarChart chart{.title = "Facility energy by component", .unit = "kWh"};
  for (const PolicyResult& result : study.policies) chart.names.push_back(NameOf(result.policy));
  for (const auto& [name, part] : {std::pair{"GPUs", &PolicyResult::gpu_kwh},
                                   {"hosts", &PolicyResult::host_kwh},
                                   {"server fans", &PolicyResult::server_fan_kwh},
                                   {"cooling plant", &PolicyResult::cooling_kwh},
                                   {"power losses", &PolicyResult::loss_kwh}}) {
    chart.series.push_back({name, {}});
    for (const PolicyResult& result : study.policies) chart.series.back().values.push_back(result.*part);
  }
  return chart;
}

report::Section PolicySection(const Study& study) {
  report::Table table{.columns = {{"Policy"},
                                  {"GPUs", 0},
                                  {"kWh", 2},
                                  {"Saved %"},
                                  {"Targets"},
                                  {"TTFT s", 2},
                                  {"TPOT ms", 0},
                                  {"Max °C"},
                                  {"Throttled s", 0},
                                  {"kg CO2"},
                                  {"Cost", 2}}};
  for (const PolicyResult& result : study.policies) {
    table.rows.push_back({NameOf(result.policy), result.peak_gpus, result.facility_kwh, result.saving_pct,
                          !result.slo_met     ? "MISSED"
                          : result.Complies() ? "met"
                                              : "OVER LIMIT",
                          result.ttft_p99_s, 1000 * result.tpot_p99_s, result.max_gpu_temp_c, result.throttled_s,
                          result.co2_kg, result.cost});
  }
  return {.id = "policies",
          .title = "Policies (simulated; facility energy, peak GPUs, p99 latency)",
          .blocks = {std::move(table), EnergyChart(study)}};
}

report::Section SettingSection(const Study& study) {
  report::Table table{.columns = {{"Policy"}, {"Inside targets %", 2}, {"Median TPOT ms", 0}, {"Setting"}}};
  for (const PolicyResult& result : study.policies)
    table.rows.push_back({NameOf(result.policy), 100 * result.attainment, 1000 * result.tpot_p50_s, result.setting});
  return {.id = "settings", .title = "What each policy did, and what requests felt", .blocks = {std::move(table)}};
}

report::Section LimitSection(const Study& study) {
  report::Table table{.columns = {{"Policy"}, {"Minutes over the limit", 0}, {"Traffic that fits %", 0}}};
  for (const PolicyResult& result : study.policies)
    table.rows.push_back({NameOf(result.policy), result.over_limit_s / 60, 100 * result.traffic_served.value_or(0)});
  return {.id = "limit", .title = "Inside the site's limit", .blocks = {std::move(table)}};
}

// In the order of Policy.
constexpr std::array kPolicyMeanings = {
    "The smallest fleet that meets the targets, or that of --servers, at the highest clock. Savings are against it.",
    "The same fleet, at the one clock that uses least energy and still meets the targets.",
    "The constant fleet size, clock, idle clock and supply temperature that use least energy, chosen with hindsight.",
    "Servers are powered on and off to follow the load, at the highest clock, with a margin chosen with hindsight.",
    "The controller sets clocks and parks spare instances at the idle clock. The cooling is left alone.",
    "The controller sets the cooling. The fleet is the static one.",
    "Both controllers run, and share nothing. Under a power limit the GPUs get a fixed share.",
    "Both run together. Under a limit the GPUs get what the cooling leaves, and the cooling works ahead of it.",
    "As joint, but prompts never wait for running requests to catch up. This is what gputriage control does.",
    "As joint, but spare servers are powered off. A spike that comes faster than a boot then misses the targets.",
    "Today's fleet, as the site file describes it."};

report::Section MeaningSection(const Study& study) {
  report::Table table{.columns = {{"Policy"}, {"What it does"}}};
  for (const PolicyResult& result : study.policies)
    table.rows.push_back({NameOf(result.policy), kPolicyMeanings.at(static_cast<std::size_t>(result.policy))});
  return {.id = "meanings", .title = "What each policy is", .blocks = {std::move(table)}, .page_only = true};
}

report::Section SensitivitySection(const Study& study) {
  report::Table table{.columns = {{"Change"}}, .terminal_rows = study.sensitivity.size()};
  for (const simulation::SensitivityCase& variation : study.sensitivity) table.rows.push_back({variation.change});
  for (std::size_t i = 0; i < study.policies.size(); ++i) {
    if (study.policies[i].policy == Policy::kStatic) continue;
    table.columns.push_back({NameOf(study.policies[i].policy)});
    for (std::size_t row = 0; row < table.rows.size(); ++row)
      table.rows[row].emplace_back(study.sensitivity[row].saving_pct.at(i));
  }
  return {
      .id = "sensitivity", .title = "% saved against static when one assumption changes", .blocks = {std::move(table)}};
}

struct Quantity {
  const char* title;
  const char* unit;
  float Moment::*value;
  std::optional<double> target;
};

report::LineChart CourseChart(const std::vector<const PolicyResult*>& results, const Quantity& quantity,
                              double duration_s) {
  const bool in_minutes = duration_s <= kLongestInMinutesS;
  report::LineChart chart{
      .title = quantity.title, .y_title = quantity.unit, .x_title = in_minutes ? "minutes" : "hours"};
  for (const PolicyResult* result : results) {
    report::Line& line = chart.lines.emplace_back(report::Line{.name = NameOf(result->policy)});
    for (const Moment& moment : result->course) {
      line.x.push_back(moment.time_s / (in_minutes ? 60 : kSecondsPerHour));
      line.y.push_back(moment.*quantity.value);
    }
  }
  if (quantity.target) {
    const std::vector<double> x = chart.lines.front().x;
    chart.lines.push_back(
        {.name = "target for the whole run", .x = x, .y = std::vector(x.size(), static_cast<float>(*quantity.target))});
  }
  return chart;
}

// Each policy is drawn beside static: eight lines in one chart cannot be read.
report::Section CourseSection(const Study& study, const PolicyResult& result, const serving::LatencyTargets& targets) {
  std::vector<const PolicyResult*> shown = {&result};
  const PolicyResult* baseline = FindPolicy(study, Policy::kStatic);
  if (baseline != nullptr && baseline != &result) shown.push_back(baseline);
  report::Section section{.id = "course:" + NameOf(result.policy),
                          .title = NameOf(result.policy) + " over time (simulated)",
                          .page_only = true,
                          .group = "Policy"};
  section.blocks.emplace_back(
      CourseChart({&result}, {"Load", "requests/s", &Moment::requests_per_s}, study.duration_s));
  for (const Quantity& quantity : {Quantity{"Facility power", "kW", &Moment::facility_kw},
                                   {"GPUs on", "GPUs", &Moment::gpus_on},
                                   {"Mean clock", "MHz", &Moment::clock_mhz},
                                   {"Supply temperature", "°C", &Moment::supply_c},
                                   {"Cooling flow", "share of design", &Moment::flow},
                                   {"Hottest GPU", "°C", &Moment::max_gpu_temp_c},
                                   {"Time to first token, p99", "s", &Moment::ttft_p99_s, targets.ttft_p99_s},
                                   {"Time per output token, p99", "s", &Moment::tpot_p99_s, targets.tpot_p99_s}}) {
    section.blocks.emplace_back(CourseChart(shown, quantity, study.duration_s));
  }
  return section;
}

}  // namespace

std::vector<report::Section> StudySections(const Study& study, const serving::LatencyTargets& targets) {
  std::vector<report::Section> sections = {PolicySection(study), MeaningSection(study), SettingSection(study)};
  if (study.policies.front().traffic_served) sections.push_back(LimitSection(study));
  if (!study.sensitivity.empty()) sections.push_back(SensitivitySection(study));
  if (const PolicyResult* joint = FindPolicy(study, Policy::kJoint))
    sections.push_back(CourseSection(study, *joint, targets));
  for (const PolicyResult& result : study.policies) {
    if (result.policy != Policy::kJoint) sections.push_back(CourseSection(study, result, targets));
  }
  return sections;
}

}  // namespace gputriage::views
