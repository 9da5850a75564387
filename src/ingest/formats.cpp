#include "ingest/formats.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "sources/kernel/kernel_log.h"
#include "sources/slurm/node_events.h"
#include "sources/slurm/sacct.h"
#include "sources/tables/fault_history.h"
#include "sources/tables/inventory.h"
#include "sources/tables/lifetimes.h"
#include "ingest/shard_file.h"
#include "energy/serving/calibration/measurement_table.h"
#include "energy/serving/calibration/vllm_bench.h"
#include "energy/serving/traces/trace_files.h"
#include "stragglers/flight/flight_record.h"
#include "stragglers/operations/operation_trace.h"
#include "stragglers/profiler/rank_trace.h"
#include "stragglers/rank_map.h"
#include "sources/formats.h"

namespace gputriage::ingest {
namespace {

KnownFormat Entry(const sources::Format& format) {
  return {.name = format.name, .kind = InputKind::kTelemetry, .detect = format.detect, .telemetry = &format};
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
  // The strictest first. Home-made CSV accepts the most, so it stays last.
  static const std::vector<KnownFormat> formats = {
      Entry(kShardFormat),
      Entry(sources::kRecording),  // early: its labels are free text
      {kBenchResultFormat, InputKind::kServing, serving::IsBenchResult},
      {kMeasurementTableFormat, InputKind::kServing, serving::IsMeasurementTable},
      {kProfilerTraceFormat, InputKind::kTrace, stragglers::IsProfilerTrace},
      {kFlightRecordFormat, InputKind::kTrace, stragglers::IsFlightRecord},
      {kOperationTraceFormat, InputKind::kTrace, stragglers::IsOperationTrace},
      {kRankMapFormat, InputKind::kTrace, stragglers::IsRankMap},
      {kJobDescriptionFormat, InputKind::kTrace, stragglers::IsJobDescription},
      Entry(sources::kPrometheusJson),    //
      Entry(sources::kPrometheusText),    //
      Entry(sources::kGpuBurn),           //
      Entry(sources::kDcgmiDmon),         //
      Entry(sources::kNvidiaSmiDmon),     //
      Entry(sources::kRedfish),           //
      Entry(sources::kMlperfPower),       //
      Entry(sources::kIpmitool),          //
      Entry(sources::kSeriesCsv),         //
      Entry(sources::kNvidiaSmiXml),      //
      Entry(sources::kRocmSmiJson),       //
      Entry(sources::kAmdSmiJson),        //
      Entry(sources::kAmdCsv),            //
      Entry(sources::kWandbEvents),       //
      Entry(sources::kWandbCsv),          //
      Entry(sources::kCodeCarbon),        //
      Entry(sources::kDeepSpeedProfile),  //
      Entry(sources::kHfTrainer),         //
      {kSacctFormat, InputKind::kFaults, sources::IsSacct},
      {kNodeEventsFormat, InputKind::kFaults, sources::IsNodeEvents},
      {kHistoryJsonFormat, InputKind::kFaults, sources::IsHistoryJson},
      {kHistoryCsvFormat, InputKind::kFaults, sources::IsHistoryCsv},
      {kLifetimesFormat, InputKind::kFaults, sources::IsLifetimeTable},
      // It has no readings, but may have been made with nvidia-smi.
      {kInventoryFormat, InputKind::kFaults, sources::IsInventory},
      Entry(sources::kNvidiaSmiCsv),  //
      Entry(sources::kTidyCsv),       //
      {kRequestLinesFormat, InputKind::kRequests, serving::IsRequestLines},
      {kRequestTableFormat, InputKind::kRequests, serving::IsRequestTable},
      {kRateSeriesFormat, InputKind::kRequests, serving::IsRateSeries},
      // After the tables, whose reasons may quote an Xid.
      {kKernelLogFormat, InputKind::kFaults, sources::IsKernelLog},
      Entry(sources::kGenericCsv),
  };
  return formats;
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
