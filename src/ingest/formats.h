#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "sources/format.h"

namespace gputriage::ingest {

enum class InputKind { kTelemetry, kTrace, kFaults, kRequests, kServing };

inline constexpr std::string_view kOperationTraceFormat = "operation-trace";
inline constexpr std::string_view kRankMapFormat = "rank-map";
inline constexpr std::string_view kJobDescriptionFormat = "job-description";
inline constexpr std::string_view kProfilerTraceFormat = "pytorch-profiler";
inline constexpr std::string_view kFlightRecordFormat = "flight-recorder";
inline constexpr std::string_view kKernelLogFormat = "kernel-log";
inline constexpr std::string_view kSacctFormat = "sacct";
inline constexpr std::string_view kNodeEventsFormat = "sacctmgr-events";
inline constexpr std::string_view kHistoryJsonFormat = "fault-history-json";
inline constexpr std::string_view kHistoryCsvFormat = "fault-history-csv";
inline constexpr std::string_view kLifetimesFormat = "lifetimes";
inline constexpr std::string_view kInventoryFormat = "inventory";
inline constexpr std::string_view kMeasurementTableFormat = "serving-measurements";
inline constexpr std::string_view kBenchResultFormat = "vllm-bench";
inline constexpr std::string_view kRequestTableFormat = "requests-csv";
inline constexpr std::string_view kRequestLinesFormat = "requests-jsonl";
inline constexpr std::string_view kRateSeriesFormat = "request-rates";

// What a kind is called in messages: "GPU telemetry".
std::string_view Name(InputKind kind);

struct KnownFormat {
  std::string_view name;
  InputKind kind;
  bool (*detect)(std::string_view head, const io::ReadOptions& options);
  const sources::Format* telemetry = nullptr;
};

// Every format, in the order in which they are tried.
const std::vector<KnownFormat>& Formats();
// Throws UsageError for an unknown name.
const KnownFormat& FormatNamed(std::string_view name);

}  // namespace gputriage::ingest
