#include "sources/kubernetes/state_files.h"

#include <algorithm>

#include "base/long_text.h"
#include "base/text.h"
#include "io/json_array_reader.h"
#include "io/line_reader.h"
#include "sources/kubernetes/state_series.h"
#include "sources/round_clock.h"

namespace gputriage::sources::kubernetes {
namespace {

bool HoldsReplies(std::string_view head) {
  return Contains(head, "\"metric\"") && (Contains(head, "\"__name__\"") || Contains(head, "\"resultType\""));
}

void ScanStateReplies(io::Input& input, StateSeries& series) {
  io::JsonArrayReader replies(input, {"data", "result"});
  io::JsonBatch batch;
  io::JsonParser parser;
  while (replies.NextDocument()) {
    while (replies.Next(batch)) {
      for (const std::string_view element : batch.elements) {
        if (!Contains(element, "kube_")) continue;
        const io::JsonValue root = parser.Parse(element);
        const StateMetric* metric = FindStateMetric(root.Member("metric").Member("__name__").String().value_or(""));
        const auto points = metric == nullptr ? std::optional<std::size_t>(1) : series.AddReply(*metric, root);
        if (root.Exists() && points) {
          input.CountRecords(*points);
        } else {
          input.Skip("not a Prometheus series", batch.LineOf(element), element.substr(0, 60));
        }
      }
    }
    if (replies.Member("status") == "\"error\"") input.Skip("error reply", 0, replies.Member("error"));
  }
}

std::optional<RoundClock::Row> StateRowOf(std::string_view line) {
  const auto sample = io::ParseExpositionLine(line);
  if (!sample || sample->labels.empty()) return std::nullopt;
  return RoundClock::Row{std::string(sample->name).append(sample->labels), {}};
}

void ScanStateScrapes(io::Input& input, StateSeries& series) {
  RoundClock clock(input, StateRowOf);
  io::LineReader lines(input);
  TimeZone zone = input.Options().zone.value_or(TimeZone());
  std::optional<TimeNs> last_scraped;
  std::size_t previous_size = 0;
  for (std::string_view line; lines.Next(line);) {
    line = Trim(line);
    if (!line.starts_with("kube_")) {
      if (!Contains(line, "{") && !line.starts_with("# HELP ") && !line.starts_with("# TYPE "))
        clock.TakeTimeLine(line, lines.LineNumber());
      continue;
    }
    const std::string_view name = line.substr(0, line.find_first_of("{ "));
    const auto sample = io::ParseExpositionLine(line);
    const StateMetric* metric = FindStateMetric(name);
    io::Labels labels;
    // A last line that lost its time stamp, or part of it, would still parse.
    const bool is_torn = sample && lines.Unterminated() && previous_size > 12 && sample->numbers.size() < 12;
    if (!sample || is_torn || (metric != nullptr && !io::ParseLabels(sample->labels, labels))) {
      input.Skip(is_torn ? "cut short" : "not a Prometheus sample", lines.LineNumber(), name);
      continue;
    }
    previous_size = sample->time ? sample->numbers.size() : 0;
    input.CountRecords();
    if (metric == nullptr) continue;
    std::optional<TimeNs> time = sample->time;
    if (const auto scraped = time ? std::nullopt : clock.TimeOf({}, lines.LineNumber())) {
      if (scraped->is_local) input.NoteLocalTimes();
      time = last_scraped = scraped->is_local ? zone.ToUtc(scraped->ns, last_scraped) : scraped->ns;
    }
    series.Open(*metric, labels)(sample->value, time);
  }
}

}  // namespace

bool IsStateMetrics(std::string_view head, const io::ReadOptions& /*options*/) {
  if (HoldsReplies(head)) return Contains(head, ":\"kube_") || Contains(head, ": \"kube_");
  return std::ranges::any_of(Split(head, '\n'), [](std::string_view line) {
    return line.starts_with("# HELP kube_") || (Trim(line).starts_with("kube_") && StateRowOf(line));
  });
}

Sightings ReadStateMetrics(io::Input& input) {
  StateSeries series;
  HoldsReplies(input.Head()) ? ScanStateReplies(input, series) : ScanStateScrapes(input, series);
  return std::move(series).Finish([&](std::string warning) { input.Warn(std::move(warning)); });
}

bool MentionsStateMetrics(std::string_view text) {
  const auto has = [&](std::string_view part) { return LongTextContains(text, part); };
  return has("kube_") && std::ranges::any_of(kStateMetrics, has, &StateMetric::name);
}

}  // namespace gputriage::sources::kubernetes
