#include "ingest/formats.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "energy/serving/calibration/measurement_table.h"
#include "energy/serving/calibration/vllm_bench.h"
#include "energy/serving/traces/trace_files.h"
#include "ingest/shard_file.h"
#include "sources/bundle/manifest.h"
#include "sources/formats.h"
#include "sources/job_output/job_output.h"
#include "sources/kernel/kernel_log.h"
#include "sources/kubernetes/kubectl_json.h"
#include "sources/kubernetes/state_files.h"
#include "sources/operations/operation_files.h"
#include "sources/pytorch/flight_recorder.h"
#include "sources/pytorch/profiler_trace.h"
#include "sources/slurm/node_events.h"
#include "sources/slurm/sacct.h"
#include "sources/tables/fault_history.h"
#include "sources/tables/inventory.h"
#include "sources/tables/lifetimes.h"

namespace gputriage::ingest {
namespace {

KnownFormat Entry(Specificity specificity, const sources::Format& format) {
  return {format.name, InputKind::kTelemetry, format.detect, &format, specificity};
}

KnownFormat Entry(Specificity specificity, const sources::InspectionFormat& format) {
  return {format.name, InputKind::kFaults, format.detect, nullptr, specificity, &format};
}

KnownFormat Entry(Specificity specificity, std::string_view name, InputKind kind,
                  decltype(KnownFormat::detect) detect) {
  return {name, kind, detect, nullptr, specificity};
}

}  // namespace

std::string_view Name(InputKind kind) {
  switch (kind) {
    case InputKind::kTelemetry:
      return "GPU telemetry";
    case InputKind::kServing:
      return "serving measurements";
    case InputKind::kTrace:
      return "training traces";
    case InputKind::kFaults:
      return "kernel logs, job records or fault histories";
    case InputKind::kRequests:
      return "inference requests";
  }
  return "";
}

const std::vector<KnownFormat>& Formats() {
  using enum Specificity;
  static const std::vector<KnownFormat> formats = {
      Entry(kOwnMark, kShardFormat),
      Entry(kOwnMark, sources::kRecording),
      Entry(kOwnMark, sources::bundle::kManifestFormat),
      Entry(kDocument, kBenchResultFormat, InputKind::kServing, serving::IsBenchResult),
      Entry(kDocument, kMeasurementTableFormat, InputKind::kServing, serving::IsMeasurementTable),
      Entry(kDocument, kProfilerTraceFormat, InputKind::kTrace, sources::IsProfilerTrace),
      Entry(kDocument, kFlightRecordFormat, InputKind::kTrace, sources::IsFlightRecord),
      Entry(kDocument, kOperationTraceFormat, InputKind::kTrace, sources::IsOperationTrace),
      Entry(kDocument, kRankMapFormat, InputKind::kTrace, sources::IsRankMap),
      Entry(kDocument, kJobDescriptionFormat, InputKind::kTrace, sources::IsJobDescription),
      Entry(kDocument, kKubectlFormat, InputKind::kFaults, sources::kubernetes::IsKubectlJson),
      Entry(kDocument, kStateMetricsFormat, InputKind::kFaults, sources::kubernetes::IsStateMetrics),
      Entry(kToolLayout, sources::kPrometheusJson),
      Entry(kToolLayout, sources::kPrometheusText),
      Entry(kToolLayout, sources::kGpuBurn),
      Entry(kToolLayout, sources::kDcgmiDmon),
      Entry(kToolLayout, sources::kNvidiaSmiDmon),
      Entry(kToolLayout, sources::kRedfish),
      Entry(kToolLayout, sources::kMlperfPower),
      Entry(kToolLayout, sources::kNvidiaSmiXml),
      Entry(kToolWords, sources::kNvidiaSmiTable),
      Entry(kToolLayout, sources::kNvidiaSmiListing),
      Entry(kOneMeasure, sources::kNvidiaSmiError),
      Entry(kToolLayout, sources::kNvidiaSmiNvlink),
      Entry(kToolLayout, sources::kDcgmiVerdicts),
      Entry(kToolLayout, sources::kNcclTests),
      Entry(kToolLayout, sources::kIbstat),
      Entry(kToolWords, sources::kNodeExporter),
      Entry(kToolLayout, sources::kSinfoReasons),
      Entry(kToolWords, sources::kKubernetesNodeText),
      Entry(kToolLayout, sources::kRocmSmiJson),
      Entry(kToolLayout, sources::kAmdSmiJson),
      Entry(kToolLayout, sources::kWandbEvents),
      Entry(kToolWords, sources::kIpmitool),
      Entry(kToolWords, sources::kSeriesCsv),
      Entry(kToolWords, sources::kAmdCsv),
      Entry(kToolWords, sources::kWandbCsv),
      Entry(kToolWords, sources::kCodeCarbon),
      Entry(kToolWords, sources::kDeepSpeedProfile),
      Entry(kToolWords, sources::kHfTrainer),
      Entry(kToolWords, kSacctFormat, InputKind::kFaults, sources::IsSacct),
      Entry(kDocument, kSacctJsonFormat, InputKind::kFaults, sources::IsSacctJson),
      Entry(kToolLayout, kScontrolJobsFormat, InputKind::kFaults, sources::IsScontrolJobs),
      Entry(kOwnMark, kJobLinesFormat, InputKind::kFaults, sources::IsJobLines),
      Entry(kToolWords, kNodeEventsFormat, InputKind::kFaults, sources::IsNodeEvents),
      Entry(kRecordNames, kHistoryJsonFormat, InputKind::kFaults, sources::IsHistoryJson),
      Entry(kRecordNames, kHistoryCsvFormat, InputKind::kFaults, sources::IsHistoryCsv),
      Entry(kLifetimeNames, kLifetimesFormat, InputKind::kFaults, sources::IsLifetimeTable),
      Entry(kDeviceList, kInventoryFormat, InputKind::kFaults, sources::IsInventory),
      Entry(kFieldNames, sources::kNvidiaSmiCsv),
      Entry(kFieldNames, sources::kTidyCsv),
      Entry(kCommonNames, kRequestLinesFormat, InputKind::kRequests, serving::IsRequestLines),
      Entry(kCommonNames, kRequestTableFormat, InputKind::kRequests, serving::IsRequestTable),
      Entry(kOneMeasure, kRateSeriesFormat, InputKind::kRequests, serving::IsRateSeries),
      Entry(kTellingLine, kKernelLogFormat, InputKind::kFaults, sources::IsKernelLog),
      Entry(kTellingLine, kJobOutputFormat, InputKind::kFaults, sources::IsJobOutput),
      Entry(kAnyReading, sources::kGenericCsv),
  };
  return formats;
}

const KnownFormat* DetectFormat(std::span<const KnownFormat> formats, std::string_view head,
                                const io::ReadOptions& options) {
  const KnownFormat* best = nullptr;
  for (const KnownFormat& format : formats) {
    const bool would_win = best == nullptr || format.specificity > best->specificity ||
                           (format.specificity == best->specificity && format.name < best->name);
    if (would_win && format.detect(head, options)) best = &format;
  }
  return best;
}

const KnownFormat& FormatNamed(std::string_view name) {
  std::vector<std::string> names;
  for (const KnownFormat& format : Formats()) {
    if (format.name == name) return format;
    names.emplace_back(format.name);
  }
  throw UsageError(
      fmt::format("--input-format: {} is not a format. The formats are {}.", Quoted(name), Join(names, ", ")));
}

}  // namespace gputriage::ingest
