#include "live/run_details.h"

#include <span>

#include "report/render.h"
#include "sources/recording/recording.h"

namespace gputriage::live {
namespace {

using report::Array;
using report::Object;
using report::TextOrNull;
using report::Value;

Object Figures(const RunFacts& facts, std::span<const sources::RecordedFigure> figures) {
  Object object;
  for (const auto& [key, figure] : figures) object.push_back({key, facts.*figure});
  return object;
}

Object Health(const devices::GpuHealth& health) {
  return {{"lost", health.lost},
          {"mig_enabled", health.mig_enabled},
          {"ecc_corrected", health.ecc_corrected},
          {"ecc_uncorrected", health.ecc_uncorrected},
          {"remapped_rows_corrected", health.remapped_rows_corrected},
          {"remapped_rows_uncorrected", health.remapped_rows_uncorrected},
          {"remap_pending", health.remap_pending},
          {"remap_failed", health.remap_failed},
          {"pcie_generation", health.pcie_generation},
          {"pcie_max_generation", health.pcie_max_generation},
          {"pcie_width", health.pcie_width},
          {"pcie_max_width", health.pcie_max_width},
          {"pcie_replays", health.pcie_replays},
          {"nvlinks", health.nvlinks},
          {"nvlinks_active", health.nvlinks_active},
          {"processes", health.process_ids ? Value(health.process_ids->size()) : Value()}};
}

Array Gpus(const RunDetails& details) {
  Array gpus;
  for (std::size_t i = 0; i < details.gpus.size(); ++i) {
    const GpuIdentity& gpu = details.gpus[i];
    std::optional<double> tflops;
    for (const GpuThroughput& measured : details.facts.gpus) {
      if (measured.gpu.SameGpu(gpu)) tflops = measured.tflops;
    }
    gpus.emplace_back(Object{{"gpu", gpu.index},
                             {"gpu_uuid", TextOrNull(gpu.uuid)},
                             {"gpu_serial", TextOrNull(gpu.serial)},
                             {"pci", TextOrNull(gpu.pci)},
                             {"model", TextOrNull(gpu.model)},
                             {"tflops", tflops},
                             {"health_at_start", Health(details.result.health_at_start[i])},
                             {"health_at_end", Health(details.latest_health[i])}});
  }
  return gpus;
}

Array Xids(const RunDetails& details) {
  Array xids;
  for (const devices::XidEvent& xid : details.result.xids) {
    xids.emplace_back(Object{{"gpu", xid.gpu ? details.gpus[*xid.gpu].index : std::nullopt}, {"code", xid.code}});
  }
  return xids;
}

Array Findings(const std::vector<Finding>& findings) {
  Array array;
  for (const Finding& finding : findings) {
    Object object = report::Describe(finding);
    object.push_back({"subject", TextOrNull(finding.subject)});  // so that the id is the same when read back
    array.emplace_back(std::move(object));
  }
  return array;
}

}  // namespace

std::string ToJson(const RunDetails& details) {
  const Object job = {{"program", details.program}, {"exit_status", details.exit_status}};
  const Object run = {{std::string(sources::kRecordingVersionKey), sources::kRecordingVersion},
                      {"host", details.host},
                      {"started", report::TimeOrNull(details.started)},
                      {"ended", report::TimeOrNull(details.ended)},
                      {"complete", details.ended && details.result.complete},
                      {"interval_s", details.interval_s},
                      {"job", details.program.empty() ? Value() : Value(job)},
                      {"labels", report::ObjectOf(details.facts.labels)},
                      {"setup", report::ObjectOf(details.facts.setup)},
                      {"node_power_source", TextOrNull(details.node_power_source)},
                      {"idle", Figures(details.facts, sources::kIdleFigures)},
                      {"work", Figures(details.facts, sources::kWorkFigures)},
                      {"gpus", Gpus(details)},
                      {"xids", Xids(details)},
                      {"findings", Findings(details.facts.findings)},
                      {"warnings", details.result.warnings}};
  return report::ToJson(run, true) + "\n";
}

}  // namespace gputriage::live
