#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "sources/format.h"
#include "sources/inspection.h"

namespace gputriage::ingest {

enum class InputKind { kTelemetry, kTrace, kFaults, kRequests, kServing };

inline constexpr std::string_view kOperationTraceFormat = "operation-trace";
inline constexpr std::string_view kRankMapFormat = "rank-map";
inline constexpr std::string_view kJobDescriptionFormat = "job-description";
inline constexpr std::string_view kProfilerTraceFormat = "pytorch-profiler";
inline constexpr std::string_view kFlightRecordFormat = "flight-recorder";
inline constexpr std::string_view kKernelLogFormat = "kernel-log";
inline constexpr std::string_view kJobOutputFormat = "job-output";
inline constexpr std::string_view kSacctFormat = "sacct";
inline constexpr std::string_view kSacctJsonFormat = "sacct-json";
inline constexpr std::string_view kScontrolJobsFormat = "scontrol-jobs";
inline constexpr std::string_view kJobLinesFormat = "job-lines";
inline constexpr std::string_view kNodeEventsFormat = "sacctmgr-events";
inline constexpr std::string_view kHistoryJsonFormat = "fault-history-json";
inline constexpr std::string_view kHistoryCsvFormat = "fault-history-csv";
inline constexpr std::string_view kKubectlFormat = "kubectl-json";
inline constexpr std::string_view kStateMetricsFormat = "kube-state-metrics";
inline constexpr std::string_view kLifetimesFormat = "lifetimes";
inline constexpr std::string_view kInventoryFormat = "inventory";
inline constexpr std::string_view kMeasurementTableFormat = "serving-measurements";
inline constexpr std::string_view kBenchResultFormat = "vllm-bench";
inline constexpr std::string_view kRequestTableFormat = "requests-csv";
inline constexpr std::string_view kRequestLinesFormat = "requests-jsonl";
inline constexpr std::string_view kRateSeriesFormat = "request-rates";

// What a kind is called in messages: "GPU telemetry".
std::string_view Name(InputKind kind);

// What a format's test finds, from the weakest evidence to the strongest.
enum class Specificity {
  kAnyReading,     // a column that may be a reading
  kTellingLine,    // which a table may also quote
  kOneMeasure,     // a time and one common word
  kCommonNames,    // columns or keys that other kinds of file have too
  kFieldNames,     // a producer's names for its readings
  kDeviceList,     // which may have been made with the same producer, but has no readings
  kLifetimeNames,  // which a history of events may have too
  kRecordNames,    // the columns or keys of one kind of record
  kToolWords,      // one tool's words, which a larger document may hold
  kToolLayout,     // the header or layout that one tool writes
  kDocument,       // the structure of one kind of document, whose texts may quote anything
  kOwnMark,        // a mark that only gputriage writes
};

struct KnownFormat {
  std::string_view name;
  InputKind kind;
  bool (*detect)(std::string_view head, const io::ReadOptions& options);
  const sources::Format* telemetry = nullptr;
  Specificity specificity = Specificity::kAnyReading;
  const sources::InspectionFormat* inspection = nullptr;
};

const std::vector<KnownFormat>& Formats();
// The most specific of those that accept the text, whatever their order. Null when none does.
const KnownFormat* DetectFormat(std::span<const KnownFormat> formats, std::string_view head,
                                const io::ReadOptions& options);
// Throws UsageError for an unknown name.
const KnownFormat& FormatNamed(std::string_view name);

}  // namespace gputriage::ingest
