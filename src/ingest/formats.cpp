#include "ingest/formats.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "faults/kernel/kernel_log.h"
#include "faults/slurm/node_events.h"
#include "faults/slurm/sacct.h"
#include "faults/tables/fault_history.h"
#include "faults/tables/inventory.h"
#include "faults/tables/lifetimes.h"
#include "ingest/shard_file.h"
#include "serving/calibration/measurement_table.h"
#include "serving/calibration/vllm_bench.h"
#include "serving/traces/trace_files.h"
#include "stragglers/flight/flight_record.h"
#include "stragglers/operations/operation_trace.h"
#include "stragglers/profiler/rank_trace.h"
#include "stragglers/rank_map.h"
#include "telemetry/formats/formats.h"

namespace gputriage::ingest {
namespace {

KnownFormat Entry(const telemetry::Format& format) {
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
      Entry(telemetry::kRecording),  // early: its labels are free text
      {kBenchResultFormat, InputKind::kServing, serving::IsBenchResult},
      {kMeasurementTableFormat, InputKind::kServing, serving::IsMeasurementTable},
      {kProfilerTraceFormat, InputKind::kTrace, stragglers::IsProfilerTrace},
      {kFlightRecordFormat, InputKind::kTrace, stragglers::IsFlightRecord},
      {kOperationTraceFormat, InputKind::kTrace, stragglers::IsOperationTrace},
      {kRankMapFormat, InputKind::kTrace, stragglers::IsRankMap},
      {kJobDescriptionFormat, InputKind::kTrace, stragglers::IsJobDescription},
      Entry(telemetry::kPrometheusJson),    //
      Entry(telemetry::kPrometheusText),    //
      Entry(telemetry::kGpuBurn),           //
      Entry(telemetry::kDcgmiDmon),         //
      Entry(telemetry::kNvidiaSmiDmon),     //
      Entry(telemetry::kRedfish),           //
      Entry(telemetry::kMlperfPower),       //
      Entry(telemetry::kIpmitool),          //
      Entry(telemetry::kSeriesCsv),         //
      Entry(telemetry::kNvidiaSmiXml),      //
      Entry(telemetry::kRocmSmiJson),       //
      Entry(telemetry::kAmdSmiJson),        //
      Entry(telemetry::kAmdCsv),            //
      Entry(telemetry::kWandbEvents),       //
      Entry(telemetry::kWandbCsv),          //
      Entry(telemetry::kCodeCarbon),        //
      Entry(telemetry::kDeepSpeedProfile),  //
      Entry(telemetry::kHfTrainer),         //
      {kSacctFormat, InputKind::kFaults, faults::IsSacct},
      {kNodeEventsFormat, InputKind::kFaults, faults::IsNodeEvents},
      {kHistoryJsonFormat, InputKind::kFaults, faults::IsHistoryJson},
      {kHistoryCsvFormat, InputKind::kFaults, faults::IsHistoryCsv},
      {kLifetimesFormat, InputKind::kFaults, faults::IsLifetimeTable},
      // It has no readings, but may have been made with nvidia-smi.
      {kInventoryFormat, InputKind::kFaults, faults::IsInventory},
      Entry(telemetry::kNvidiaSmiCsv),  //
      Entry(telemetry::kTidyCsv),       //
      {kRequestLinesFormat, InputKind::kRequests, serving::IsRequestLines},
      {kRequestTableFormat, InputKind::kRequests, serving::IsRequestTable},
      {kRateSeriesFormat, InputKind::kRequests, serving::IsRateSeries},
      // After the tables, whose reasons may quote an Xid.
      {kKernelLogFormat, InputKind::kFaults, faults::IsKernelLog},
      Entry(telemetry::kGenericCsv),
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
