#include "views/thermal_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "diagnose/cooling_findings.h"
#include "telemetry/summary.h"
#include "views/cooling_sections.h"
#include "views/interval_value.h"

namespace gputriage::views {
namespace {

using report::Array;
using report::Object;
using report::Value;
using thermal::GpuAssessment;
using thermal::NodeAssessment;
using thermal::Rating;
using thermal::SpreadParts;

constexpr std::array kCoolingNames = {"untested", "normal", "suspect", "hot"};
constexpr std::array kBasisNames = {"none", "own_groups", "peer_nodes"};

Object GpuFigures(const std::string& run, const std::string& host, const GpuIdentity& identity,
                  const GpuAssessment& gpu) {
  return {{"host", host},
          {"gpu", identity.index},
          {"gpu_uuid", report::TextOrNull(identity.uuid)},
          {"run", run},
          {"verdict", kCoolingNames[static_cast<std::size_t>(gpu.cooling)]},
          {"loaded", gpu.loaded},
          {"temp_c", gpu.temp_c},
          {"power_w", gpu.power_w},
          {"resistance_c_per_w", gpu.resistance_c_per_w},
          {"slot_factor", gpu.slot_factor},
          {"excess_c", gpu.excess_c},
          {"excess_c_ci95", IntervalValue(gpu.excess_interval_c)},
          {"excess_share", gpu.excess_share},
          {"creep_share", gpu.creep ? Value(gpu.creep->resistance_gain) : Value()},
          {"hottest_share", gpu.hottest_share}};
}

Object WithSpread(Object object, const telemetry::Spread& spread, const std::optional<SpreadParts>& parts) {
  const auto part = [&](double SpreadParts::*figure) { return parts ? Value(*parts.*figure) : Value(); };
  object.insert(object.end(), {{"mean_spread_c", spread.mean_c},
                               {"max_spread_c", spread.max_c},
                               {"spread_of_means_c", spread.of_means_c},
                               {"spread_of_peaks_c", spread.of_peaks_c},
                               {"load_spread_c", part(&SpreadParts::load_c)},
                               {"slot_spread_c", part(&SpreadParts::slot_c)},
                               {"unexplained_spread_c", part(&SpreadParts::rest_c)}});
  return object;
}

std::optional<SpreadParts> MeanParts(std::span<const NodeAssessment> nodes) {
  const auto count = static_cast<double>(
      std::ranges::count_if(nodes, [](const NodeAssessment& node) { return node.spread.has_value(); }));
  SpreadParts mean;
  for (const NodeAssessment& node : nodes) {
    if (node.spread)
      mean = {mean.load_c + node.spread->load_c / count, mean.slot_c + node.spread->slot_c / count,
              mean.rest_c + node.spread->rest_c / count};
  }
  return count > 0 ? std::optional(mean) : std::nullopt;
}

std::string Headline(const report::View& view, const std::vector<NodeAssessment>& nodes) {
  std::size_t tested = 0;
  std::size_t total = 0;
  for (const NodeAssessment& node : nodes) {
    total += node.gpus.size();
    tested += static_cast<std::size_t>(std::ranges::count_if(node.gpus, [](const GpuAssessment& gpu) {
      return gpu.cooling == Rating::kNormal || gpu.cooling == Rating::kHot;
    }));
  }
  const auto problems = static_cast<std::size_t>(std::ranges::count_if(view.findings, &Finding::NeedsAction));
  if (problems > 0)
    return fmt::format("{} among {} on {}.", Count(problems, "cooling problem"), Count(total, "GPU"),
                       Count(nodes.size(), "host"));
  if (tested == 0)
    return "Cannot tell how well these GPUs are cooled: that needs some minutes of temperature and power under load, "
           "beside other loaded GPUs.";
  const bool compared_nodes =
      std::ranges::any_of(nodes, [](const NodeAssessment& node) { return node.cooling != Rating::kUntested; });
  return fmt::format("No badly cooled GPU among {}{}.{}",
                     tested < total ? fmt::format("the {} that could be tested, of ", tested) : "", Count(total, "GPU"),
                     compared_nodes ? "" : " Not checked: whether a whole node runs hot.");
}

double ExcessC(const Finding& finding) {
  if (const auto* gpu = std::get_if<HotGpu>(&finding.symptom)) return gpu->recent_excess_c.value_or(gpu->excess_c);
  const auto* node = std::get_if<HotNode>(&finding.symptom);
  return node != nullptr ? node->excess_c : 0;
}

void AddAssumptions(const std::vector<NodeAssessment>& nodes, Provenance& notes) {
  std::vector<std::string> assumed_base;
  std::vector<std::string> alone;
  for (const NodeAssessment& node : nodes) {
    if (node.basis == thermal::SlotBasis::kNone) continue;
    if (node.base_is_assumed) assumed_base.push_back(node.host->host);
    if (node.basis == thermal::SlotBasis::kGroups) alone.push_back(node.host->host);
  }
  if (!assumed_base.empty())
    notes.assumptions.push_back(ListSome(assumed_base) +
                                ": With a steady load and no inlet reading, rises are counted from 25 °C at most.");
  if (!alone.empty()) {
    notes.assumptions.push_back(
        ListSome(alone) +
        ": Without five like nodes under load, slots are told from the node's own groups, so a fault that "
        "only lifts a cool slot to a warm one's level is not seen.");
  }
}

}  // namespace

report::View ThermalView(const std::vector<telemetry::Run>& runs, const std::vector<NodeAssessment>& nodes,
                         bool with_page) {
  report::View view{.command = "thermal", .title = "Cooling"};
  view.checks = diagnose::CheckCooling(nodes, view.findings, diagnose::FalseAlarms::kPerGpu);
  RankFindings(view.findings);
  SortFindings(view.findings, [](const Finding& finding) {
    return std::tuple(finding.NeedsAction(), finding.severity, ExcessC(finding));
  });

  Array run_data;
  Array node_data;
  std::vector<Object> gpu_data;
  std::vector<double> spreads_c;
  for (const telemetry::Run& run : runs) {
    const telemetry::RunSummary summary = telemetry::Summarize(run);
    run_data.emplace_back(WithSpread({{"name", run.name}}, summary.spread,
                                     MeanParts(std::span(nodes).subspan(node_data.size(), run.hosts.size()))));
    for (const telemetry::HostSummary& host : summary.hosts) {
      const NodeAssessment& node = nodes[node_data.size()];
      if (host.spread.mean_c) spreads_c.push_back(*host.spread.mean_c);
      node_data.emplace_back(WithSpread({{"host", host.host},
                                         {"run", run.name},
                                         {"verdict", kCoolingNames[static_cast<std::size_t>(node.cooling)]},
                                         {"excess_c", node.excess_c},
                                         {"inlet_excess_c", node.inlet_excess_c},
                                         {"slot_basis", kBasisNames[static_cast<std::size_t>(node.basis)]}},
                                        host.spread, node.spread));
      for (const GpuAssessment& gpu : node.gpus)
        gpu_data.push_back(GpuFigures(run.name, host.host, gpu.device->identity, gpu));
    }
  }
  if (!nodes.empty()) view.answer = {Headline(view, nodes)};
  if (!spreads_c.empty()) {
    const auto parts = MeanParts(nodes);
    view.answer.push_back(
        fmt::format("A node's hottest GPU is {:.1f} °C above its coolest on average{}.", stats::Mean(spreads_c),
                    parts ? fmt::format(": load explains {:.1f} °C, slots {:.1f} °C, and {:.1f} °C is left",
                                        parts->load_c, parts->slot_c, parts->rest_c)
                          : ""));
  }
  view.csv = report::TableOfObjects(GpuFigures("", "", {}, {}), gpu_data);
  view.data = {{"mean_spread_c", stats::Mean(spreads_c)},
               {"mean_spread_c_ci95", IntervalValue(stats::MeanInterval(spreads_c))},
               {"runs", std::move(run_data)},
               {"nodes", std::move(node_data)},
               {"gpus", Array(std::make_move_iterator(gpu_data.begin()), std::make_move_iterator(gpu_data.end()))}};
  if (with_page) view.sections.push_back(CoolingMaps(nodes));
  view.sections.push_back(ExcessSection(nodes));
  view.sections.push_back(SpreadSection(nodes, with_page));
  std::erase_if(view.sections, [](const report::Section& section) { return section.blocks.empty(); });
  AddAssumptions(nodes, view.provenance);
  return view;
}

}  // namespace gputriage::views
