// Replies of Prometheus's /api/v1/query and /api/v1/query_range, one or many appended:
//   {"status":"success","data":{"resultType":"matrix","result":[{"metric":{...},"values":[[1773114089.7,"29"]]}]}}
#include <cmath>

#include "base/text.h"
#include "io/exposition.h"
#include "io/json.h"
#include "io/json_array_reader.h"
#include "sources/dcgm/dcgm_series.h"
#include "sources/formats.h"

namespace gputriage::sources {
namespace {

// Prometheus keeps milliseconds.
std::optional<ParsedTime> PointTime(io::JsonValue time) {
  constexpr double kLatestS = 9e9;
  const auto seconds = time.Number();
  if (!seconds || *seconds < 0 || *seconds > kLatestS) return std::nullopt;
  return ParsedTime{std::llround(*seconds * 1e3) * 1'000'000};
}

std::optional<double> PointValue(io::JsonValue value) {
  const auto text = value.String();
  return text ? io::ParseSampleValue(*text) : value.Number();
}

class ReplyScanner {
 public:
  ReplyScanner(io::Input& input, DcgmSeriesReader& series)
      : input_(input), series_(series), replies_(input, {"data", "result"}) {}

  void Scan() {
    std::string first_error;
    bool any_result = false;
    while (replies_.NextDocument()) {
      while (replies_.Next(batch_)) {
        for (const std::string_view element : batch_.elements) ReadSeries(element);
      }
      any_result = any_result || replies_.FoundArray();
      PassOnWarnings();
      if (MemberText("status") != "error") continue;
      const std::string error = MemberText("error");
      if (first_error.empty()) first_error = error;
      input_.Skip("error reply", 0, error);
    }
    if (!any_result && !first_error.empty()) {
      input_.Fail(0, "Prometheus answered with an error", first_error, "Correct the query and save its reply again.");
    }
  }

 private:
  std::string MemberText(const std::string& key) {
    return std::string(parser_.Parse(replies_.Member(key)).String().value_or(""));
  }

  // These say, for one, that a store did not answer and the result is partial.
  void PassOnWarnings() {
    parser_.Parse(replies_.Member("warnings")).ForEachItem([&](io::JsonValue warning) {
      input_.Warn("Prometheus warned: " + Quoted(warning.String().value_or("")) + ".");
    });
  }

  const DcgmSeriesReader::Source& SourceOf(io::JsonValue metric) {
    std::string key;
    metric.ForEachMember([&](std::string_view name, io::JsonValue value) {
      key.append(name).append(1, '\0').append(value.String().value_or("")).append(1, '\0');
    });
    return series_.SourceOf(key, [&](io::Labels& labels) {
      metric.ForEachMember([&](std::string_view name, io::JsonValue value) {
        const auto number = value.Integer();
        labels.push_back(
            {std::string(name), number ? std::to_string(*number) : std::string(value.String().value_or(""))});
      });
      return true;
    });
  }

  void ReadSeries(std::string_view element) {
    std::uint64_t line = 0;
    const auto skip = [&](std::string_view reason) {
      if (line == 0) line = batch_.LineOf(element);
      input_.Skip(reason, line, element.substr(0, 200));
    };
    const io::JsonValue root = parser_.Parse(element);
    const io::JsonValue metric = root.Member("metric");
    if (!metric.Exists() || !(root.Member("value").Exists() || root.Member("values").Exists())) {
      skip(root.Exists() ? "not a Prometheus series" : "damaged JSON");
      return;
    }
    const DcgmField* field = series_.FieldOf(metric.Member("__name__").String().value_or(""));
    const DcgmSeriesReader::Source* source = field == nullptr ? nullptr : &SourceOf(metric);
    const auto read_point = [&](io::JsonValue point) {
      const auto time = PointTime(point.Item(0));
      const auto value = PointValue(point.Item(1));
      std::string_view problem = time && value ? "" : "not a time and a value";
      if (time && value && field != nullptr) problem = series_.Add(*field, *source, *value, time);
      if (problem.empty()) {
        input_.CountRecords();
      } else {
        skip(problem);
      }
    };
    if (const io::JsonValue point = root.Member("value"); point.Exists()) read_point(point);
    root.Member("values").ForEachItem(read_point);
  }

  io::Input& input_;
  DcgmSeriesReader& series_;
  io::JsonArrayReader replies_;
  io::JsonBatch batch_;
  io::JsonParser parser_;
};

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  if (Contains(head, "\"resultType\"") && Contains(head, "\"result\"")) return true;
  if (Contains(head, "\"errorType\"") && Contains(head, "\"status\"")) return true;
  // With sorted keys the result comes first, and promtool and jq print it alone.
  const bool is_json = Trim(head).starts_with('{') || Trim(head).starts_with('[');
  return is_json && Contains(head, "\"metric\"") && Contains(head, "\"value") && MentionsDcgm(head);
}

void Read(io::Input& input, SampleSink& sink) {
  DcgmSeriesReader::Read(input, sink,
                         [](io::Input& file, DcgmSeriesReader& series) { ReplyScanner(file, series).Scan(); });
}

}  // namespace

const Format kPrometheusJson{"prometheus-json", Detect, Read};

}  // namespace gputriage::sources
