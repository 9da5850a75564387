#include "telemetry/tidy_csv.h"

#include <fmt/core.h>

#include <iterator>

#include "base/csv_text.h"
#include "model/metrics.h"

namespace gputriage::telemetry {

TidyCsvWriter::TidyCsvWriter(const DeviceTable& devices, std::function<void(std::string_view)> write)
    : devices_(devices), write_(std::move(write)) {
  std::string header = "time,host,gpu,uuid,pci,model";
  for (const MetricInfo& metric : kMetricInfo) header.append(",").append(metric.name);
  for (const MetricInfo& metric : kMetricInfo) {
    if (!metric.node_name.empty()) header.append(",").append(metric.node_name);
  }
  write_(header + ",throttle_reasons,throttle_reasons_known,elapsed_s,round,serial,tidy_version\n");
}

void TidyCsvWriter::Add(std::span<const Sample> samples) {
  pending_of_device_.resize(devices_.Size());
  for (const Sample& sample : samples) {
    if (!sample.HasReadings()) continue;
    if (!pending_.empty() && pending_.front().Get().time != sample.time) Flush();
    std::size_t& at = pending_of_device_[sample.device];
    if (at < pending_.size() && pending_[at].Get().device == sample.device) {
      pending_[at].Add(sample);
    } else {
      at = pending_.size();
      pending_.emplace_back().Start(sample);
    }
  }
}

void TidyCsvWriter::Flush() {
  for (const SampleBlend& blend : pending_) AppendRow(blend.Get());
  row_count_ += pending_.size();
  pending_.clear();
  write_(text_);
  text_.clear();
}

const std::string& TidyCsvWriter::NameCells(DeviceId device) {
  name_cells_.resize(devices_.Size());
  if (name_cells_[device].empty()) {
    const GpuIdentity& gpu = devices_[device].identity;
    const auto cell = [](const std::string& text) {
      std::string quoted;
      AppendCsvText(text.starts_with('\'') ? "'" + text : text, quoted);
      return quoted;
    };
    name_cells_[device] =
        fmt::format(",{},{},{},{},{}", cell(devices_[device].host), gpu.index ? std::to_string(*gpu.index) : "",
                    cell(gpu.uuid), gpu.pci, cell(gpu.model));
  }
  return name_cells_[device];
}

void TidyCsvWriter::AppendRow(const Sample& sample) {
  const auto out = std::back_inserter(text_);
  const bool is_node = devices_[sample.device].is_node;
  const auto append_metric = [&](std::size_t i, bool applies) {
    text_ += ',';
    if (applies && sample.Has(static_cast<Metric>(i))) fmt::format_to(out, "{}", sample.values[i]);
  };
  if (sample.time_kind == TimeKind::kUtc) text_ += FormatIsoTime(sample.time);
  text_ += NameCells(sample.device);
  for (std::size_t i = 0; i < kMetricCount; ++i) append_metric(i, !is_node);
  for (std::size_t i = 0; i < kMetricCount; ++i) {
    if (!kMetricInfo[i].node_name.empty()) append_metric(i, is_node);
  }
  text_ += sample.reasons_known != 0 ? fmt::format(",{},{},", sample.reasons, sample.reasons_known) : ",,,";
  if (sample.time_kind == TimeKind::kElapsed) fmt::format_to(out, "{}", ToSeconds(sample.time));
  text_ += ',';
  if (sample.time_kind == TimeKind::kRound) fmt::format_to(out, "{}", sample.time / kNsPerSecond);
  text_ += ',';
  AppendCsvText(devices_[sample.device].identity.serial, text_);
  fmt::format_to(out, ",{}\n", kTidyCsvVersion);
}

}  // namespace gputriage::telemetry
