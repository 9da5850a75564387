// :::MLLOG {"time_ms": 1700000000000, "event_type": "POINT_IN_TIME", "key": "power_reading", "value": 5200}
#include "base/text.h"
#include "io/json.h"
#include "io/line_reader.h"
#include "sources/formats.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

constexpr std::string_view kMark = ":::MLLOG";

// Gives why the record must be skipped, or nothing.
std::string_view AddReading(io::JsonValue record, DeviceId node, SampleSink& sink) {
  constexpr double kLatestMs = 4e12;
  const auto time_ms = record.Member("time_ms").NumberOrNumeral();
  const auto power_w = record.Member("value").NumberOrNumeral();
  if (!time_ms || *time_ms < 0 || *time_ms > kLatestMs) return "unreadable time";
  if (!power_w) return "not a number";
  Sample sample{.device = node};
  SetTime(sample, ParsedTime{static_cast<TimeNs>(*time_ms) * 1'000'000}, 0);
  sample.Set(Metric::kPowerW, *power_w);
  sink.AddOne(sample);
  return {};
}

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  return Contains(head, kMark) &&
         (Contains(head, "\"power_reading\"") || Contains(head, "\"power_measurement_start\""));
}

// The span comes from the readings: a published log's stop record repeats the start time.
void Read(io::Input& input, SampleSink& sink) {
  const DeviceId node = sink.Node("");
  io::LineReader lines(input);
  io::JsonParser parser;
  for (std::string_view line; lines.Next(line);) {
    const std::size_t mark = line.find(kMark);
    if (Trim(line).empty()) continue;
    const io::JsonValue record =
        mark == std::string_view::npos ? io::JsonValue() : parser.Parse(line.substr(mark + kMark.size()));
    const std::string_view key = record.Member("key").String().value_or("");
    if (key == "conversion_eff" && record.Member("value").NumberOrNumeral() != 1.0) {
      input.Assume("Power is as the meter read it: MLPerf's conversion_eff is not applied.");
    }
    if (!key.empty() && key != "power_reading") continue;
    const std::string_view problem = key.empty() ? "not an MLLOG record" : AddReading(record, node, sink);
    if (problem.empty()) {
      input.CountRecords();
    } else {
      input.Skip(problem, lines.LineNumber(), line);
    }
  }
  if (input.Record().records == 0) input.Fail(0, "no power_reading record was found", "", "Give a node's power log.");
}

}  // namespace

const Format kMlperfPower{"mlperf-power", Detect, Read};

}  // namespace gputriage::sources
