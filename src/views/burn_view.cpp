#include "views/burn_view.h"

#include <fmt/core.h>

#include <set>

#include "base/text.h"
#include "report/wording.h"

namespace gputriage::views {
namespace {

using telemetry::BurnGpu;
using telemetry::BurnOutcome;
using telemetry::BurnTest;
using telemetry::BurnVerdict;

std::string Headline(const BurnTest& test, const BurnVerdict& verdict) {
  const std::string load = fmt::format("{} of {} load", FormatDuration(test.duration_s), test.precision);
  if (verdict.outcome == BurnOutcome::kPassed)
    return fmt::format("Passed: {} came through {}.", Count(test.gpus.size(), "GPU"), load);
  if (verdict.outcome == BurnOutcome::kIncomplete) {
    return fmt::format("Incomplete, which is not a pass: nothing failed in {}, but {}.", load,
                       test.completed ? "not every GPU was measured" : "the burn did not run its course");
  }
  std::set<std::string> causes;
  for (const Finding& finding : verdict.findings) causes.insert(report::Spaced(finding.stated_cause));
  return fmt::format("Failed after {}: {}.", load, Join({causes.begin(), causes.end()}, ", "));
}

report::Object GpuData(const BurnGpu& gpu) {
  return {{"gpu", gpu.gpu.index},
          {"gpu_uuid", report::TextOrNull(gpu.gpu.uuid)},
          {"pci", report::TextOrNull(gpu.gpu.pci)},
          {"model", report::TextOrNull(gpu.gpu.model)},
          {"tflops", gpu.tflops},
          {"from_host_gb_per_s", gpu.from_host_gb_per_s},
          {"to_peer_gb_per_s", gpu.to_peer_gb_per_s},
          {"gflops_per_gpu_w", gpu.GflopsPerWatt()},
          {"mean_gpu_power_w", gpu.mean_power_w},
          {"mean_gpu_temp_c", gpu.mean_temp_c},
          {"max_gpu_temp_c", gpu.max_temp_c},
          {"throttled_thermal_s", gpu.thermal_throttle_s},
          {"memory_tested_share", gpu.memory_share},
          {"left_out", report::TextOrNull(gpu.left_out)}};
}

report::Section GpuSection(const BurnTest& test) {
  report::Table table{.columns = {{"GPU"},
                                  {"TFLOP/s", 2},
                                  {"GFLOP/s per W"},
                                  {"Power W", 0},
                                  {"Mean °C"},
                                  {"Peak °C", 0},
                                  {"Throttled s"},
                                  {"Memory tested %", 0}}};
  report::EstimateChart chart{
      .title = "Throughput after warm-up", .unit = "TFLOP/s", .reference = test.baseline_tflops};
  for (const BurnGpu& gpu : test.gpus) {
    table.rows.push_back({gpu.gpu.Label(), gpu.tflops, gpu.GflopsPerWatt(), gpu.mean_power_w, gpu.mean_temp_c,
                          gpu.max_temp_c, gpu.thermal_throttle_s,
                          gpu.memory_share ? report::Value(100 * *gpu.memory_share) : report::Value()});
    chart.rows.push_back({gpu.gpu.Label(), gpu.tflops, gpu.tflops, gpu.tflops});
  }
  return {.id = "gpus", .title = "By GPU", .blocks = {std::move(table), std::move(chart)}};
}

}  // namespace

report::View BurnView(const BurnTest& test, const BurnVerdict& verdict) {
  report::View view{.command = "burn",
                    .title = "Burn of " + test.host,
                    .answer = {Headline(test, verdict)},
                    .findings = verdict.findings,
                    .checks = verdict.checks,
                    .sections = {GpuSection(test)}};
  if (const auto tflops = test.TflopsPerGpu())
    view.answer.push_back(fmt::format("{:.4g} TFLOP/s per GPU after warm-up (measured).", *tflops));
  for (const report::Member& member : GpuData({})) view.csv.columns.push_back({member.key});
  report::Array gpus;
  for (const BurnGpu& gpu : test.gpus) {
    if (!gpu.left_out.empty())
      view.answer.push_back(fmt::format("{} was not tested: {}.", gpu.gpu.Label(), gpu.left_out));
    gpus.emplace_back(GpuData(gpu));
    view.csv.rows.emplace_back();
    for (const report::Member& member : GpuData(gpu)) view.csv.rows.back().push_back(member.value);
  }
  view.data = {{"verdict", Name(verdict.outcome)},
               {"host", test.host},
               {"precision", test.precision},
               {"duration_s", test.duration_s},
               {"tflops_per_gpu", test.TflopsPerGpu()},
               {"baseline_tflops_per_gpu", test.baseline_tflops},
               {"gpus", std::move(gpus)}};
  return view;
}

}  // namespace gputriage::views
