// Scrapes of dcgm-exporter, one or many appended:
//   DCGM_FI_DEV_GPU_TEMP{gpu="0",UUID="GPU-c452...",Hostname="gpu07"} 61 [TIME]
#include <algorithm>

#include "base/text.h"
#include "io/exposition.h"
#include "io/line_reader.h"
#include "sources/dcgm/dcgm_series.h"
#include "sources/formats.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

struct ScrapeLine {
  std::string_view stamp;
  io::ExpositionSample sample;
};

std::optional<ScrapeLine> ParseLine(std::string_view line) {
  if (const auto sample = io::ParseExpositionLine(line)) return ScrapeLine{{}, *sample};
  // A stamp is a few words long and ends in a blank.
  const std::string_view start = line.substr(0, 64);
  const std::size_t name = std::min({start.find("DCGM_"), start.find("dcgm_"), start.find("nvidia_gpu_")});
  if (name == std::string_view::npos || name == 0 || !IsBlank(line[name - 1])) return std::nullopt;
  const std::string_view stamp = line.substr(0, name);
  if (Contains(stamp, "#") || std::ranges::none_of(stamp, IsDigit)) return std::nullopt;
  const auto sample = io::ParseExpositionLine(line.substr(name));
  return sample ? std::optional(ScrapeLine{stamp, *sample}) : std::nullopt;
}

std::optional<RoundClock::Row> RowOf(std::string_view line) {
  const auto parsed = ParseLine(line);
  if (!parsed || !IsDcgmName(parsed->sample.name)) return std::nullopt;
  return RoundClock::Row{std::string(parsed->sample.name).append(parsed->sample.labels), parsed->stamp};
}

bool IsComment(std::string_view line) {
  return Trim(line).empty() || Trim(line).starts_with('#') || Contains(line, "# HELP ") || Contains(line, "# TYPE ");
}

// Returns why the line must be skipped, or nothing.
std::string_view AddLine(const ScrapeLine& line, const io::LineReader& lines, const RoundClock& clock,
                         DcgmSeriesReader& series) {
  const io::ExpositionSample& sample = line.sample;
  if (!line.stamp.empty() && !clock.Stamped()) return "text before the sample";
  const DcgmField* field = series.FieldOf(sample.name);
  if (field == nullptr) return {};
  const auto time = sample.time ? ParsedTime{*sample.time} : clock.TimeOf(line.stamp, lines.LineNumber());
  if (!time && clock.Timed()) return "no time";
  const auto parse = [&](io::Labels& labels) { return io::ParseLabels(sample.labels, labels); };
  const DcgmSeriesReader::Source& source = series.SourceOf(sample.labels, parse);
  if (lines.Unterminated() && !sample.time && series.MayBeCutShort(*field, source, sample.value)) return {};
  return series.Add(*field, source, sample.value, time);
}

void Scan(io::Input& input, DcgmSeriesReader& series) {
  RoundClock clock(input, RowOf);
  TornLineCheck torn;
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    const auto parsed = ParseLine(line);
    if (!parsed) {
      if (line.starts_with("# HELP ") || line.starts_with("# TYPE ")) continue;
      if (clock.TakeTimeLine(line, lines.LineNumber()) || IsComment(line)) continue;
      input.Skip("not a Prometheus sample", lines.LineNumber(), line);
      continue;
    }
    const std::string_view numbers = parsed->sample.numbers;
    const std::string_view own_time = parsed->sample.time ? numbers.substr(numbers.find_last_of(" \t") + 1) : "";
    const std::string_view problem =
        torn.IsTorn(lines, own_time) ? "cut short" : AddLine(*parsed, lines, clock, series);
    if (problem.empty()) {
      input.CountRecords();
    } else {
      input.Skip(problem, lines.LineNumber(), line);
    }
  }
}

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  return std::ranges::any_of(Split(head, '\n'), [](std::string_view line) {
    const auto parsed = ParseLine(line);
    return parsed && IsDcgmName(parsed->sample.name) && !parsed->sample.labels.empty();
  });
}

void Read(io::Input& input, SampleSink& sink) { DcgmSeriesReader::Read(input, sink, Scan); }

}  // namespace

const Format kPrometheusText{"prometheus-text", Detect, Read};

}  // namespace gputriage::sources
