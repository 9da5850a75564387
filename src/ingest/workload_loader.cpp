#include "ingest/workload_loader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "energy/serving/traces/synthetic_lengths.h"
#include "energy/serving/traces/trace_files.h"
#include "ingest/read_account.h"
#include "ingest/trace_overlap.h"

namespace gputriage::ingest {
namespace {

using serving::Request;
using serving::TraceFile;

constexpr double kLongestS = 366 * kSecondsPerDay;

TraceFile ReadOne(std::string_view format, io::Input& input) {
  TraceFile file = format == kRateSeriesFormat     ? serving::ReadRateSeries(input)
                   : format == kRequestLinesFormat ? serving::ReadRequestLines(input)
                                                   : serving::ReadRequestTable(input);
  RequireRecords(input);
  // A table's repeated header shows where exports were joined, and lines of JSON have none.
  if (const std::size_t doubled = format == kRequestLinesFormat ? CountDoubledRequests(file.requests) : 0) {
    input.Warn(
        fmt::format("For a stretch, every request comes twice. If the file joins exports that overlap, {} count twice: "
                    "give the exports as separate files.",
                    Count(doubled, "request")));
  }
  return file;
}

serving::Workload Overlay(std::vector<TraceFile> traces, Provenance& provenance) {
  if (const std::size_t shared = JoinOverlappingTraces(traces)) {
    provenance.assumptions.push_back(
        fmt::format("The traces overlap, and the {} that they share count once.", Count(shared, "request")));
  }
  serving::Workload workload;
  if (!traces.empty()) workload.start = std::ranges::min_element(traces, {}, &TraceFile::start)->start;
  if (!workload.start && traces.size() > 1)
    provenance.assumptions.emplace_back("Not every trace has dates, so all are taken to start together.");
  for (TraceFile& trace : traces) {
    const double shift_s = workload.start && trace.start ? ToSeconds(*trace.start - *workload.start) : 0;
    for (Request& request : trace.requests) request.arrival_s += shift_s;
    const auto added = workload.requests.insert(workload.requests.end(), trace.requests.begin(), trace.requests.end());
    std::ranges::inplace_merge(workload.requests, added, {}, &Request::arrival_s);
  }
  return workload;
}

// An idle fleet is easy to beat, so a stray time or a hole between files would show as a saving.
void WarnOfSilence(const std::vector<Request>& requests, Provenance& provenance) {
  double longest_s = 0;
  for (std::size_t i = 1; i < requests.size(); ++i)
    longest_s = std::max(longest_s, requests[i].arrival_s - requests[i - 1].arrival_s);
  if (longest_s < kSecondsPerHour || longest_s < requests.back().arrival_s / 4) return;
  provenance.warnings.push_back(
      fmt::format("No request arrives for {} of the trace's {}. If that is a hole in the record, it inflates savings.",
                  FormatDuration(longest_s), FormatDuration(requests.back().arrival_s)));
}

}  // namespace

serving::Workload LoadWorkload(const std::vector<InputFile>& files, Provenance& provenance) {
  const std::vector<InputFile> own = OfKind(files, InputKind::kRequests);
  std::vector<TraceFile> parts(own.size());
  ReadAccount account;
  account.ReadAll(own, [&](std::size_t i, io::Input& input) { parts[i] = ReadOne(own[i].format->name, input); });
  std::vector<TraceFile> traces;
  TraceFile series;
  std::vector<std::string> names;
  std::vector<std::string> series_names;
  for (std::size_t i = 0; i < own.size(); ++i) {
    names.push_back(own[i].name);
    if (!parts[i].rates.empty()) {
      series = std::move(parts[i]);
      series_names.push_back(own[i].name);
    } else if (!parts[i].requests.empty()) {
      traces.push_back(std::move(parts[i]));
    }
  }
  if (traces.empty() && series_names.empty()) account.FailNothingUsable(Name(InputKind::kRequests), names);
  if (series_names.size() > 1)
    throw UsageError(fmt::format("{} are each a rate series. Give one, with the total rate.", ListSome(series_names)));
  std::move(account).WriteTo(provenance);

  serving::Workload workload = Overlay(std::move(traces), provenance);
  const double span_s = series.rates.empty() ? workload.requests.back().arrival_s : series.rates.back().time_s;
  if (span_s > kLongestS) {
    throw InputError(fmt::format(
        "{}: the traffic spans {}, and the limit is a year. Look for a stray time or a wrong unit, or give --since.",
        ListSome(names), FormatDuration(span_s)));
  }
  if (series.rates.empty()) {
    WarnOfSilence(workload.requests, provenance);
    return workload;
  }
  provenance.assumptions.push_back(fmt::format(
      "Requests arrive at random (Poisson) at the rates of {}; real traffic is often burstier.", series_names[0]));
  provenance.assumptions.emplace_back(workload.requests.empty() ? serving::kSyntheticLengthsNote
                                                                : "The request trace supplies only lengths.");
  if (workload.requests.empty()) workload.requests = serving::SyntheticLengths();
  workload.rates = std::move(series.rates);
  workload.start = series.start;
  return workload;
}

}  // namespace gputriage::ingest
