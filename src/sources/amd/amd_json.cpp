// `rocm-smi --json`:  {"card0": {"Temperature (Sensor junction) (C)": "55.0", ...}, "system": {...}}
// `amd-smi metric --json` and `monitor --json`:  [{"gpu": 0, "power": {"socket_power": {"value": 140, "unit": "W"}}}]
#include <fmt/core.h>

#include "base/text.h"
#include "io/json.h"
#include "io/json_array_reader.h"
#include "io/table.h"
#include "sources/amd/amd_rows.h"
#include "sources/formats.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kMostDocumentBytes = std::size_t{16} << 20;

std::string TextOf(io::JsonValue value) {
  if (const io::JsonValue inner = value.Member("value"); inner.Exists()) value = inner;
  if (const auto number = value.Number()) return fmt::format("{}", *number);
  return std::string(value.String().value_or(""));
}

class RocmSmiScanner {
 public:
  RocmSmiScanner(io::Input& input, SampleSink& sink) : input_(input), sink_(sink), writer_(input, sink) {}

  // A document takes one line as the tool prints it, or many once it has been indented.
  void Scan() {
    RoundClock clock(input_, [](std::string_view line) -> std::optional<RoundClock::Row> {
      return Opens(line) ? std::optional(RoundClock::Row{"", line.substr(0, line.find('{'))}) : std::nullopt;
    });
    io::LineReader lines(input_);
    for (std::string_view line; lines.Next(line);) {
      if (Opens(line)) {
        EndDocument();
        first_line_ = lines.LineNumber();
        time_ = clock.TimeOf(line.substr(0, line.find('{')), first_line_);
        lacks_time_ = !time_ && clock.Timed();
        document_ = line.substr(line.find('{'));
      } else if (IsJsonLine(line)) {
        if (!document_.empty() && document_.size() < kMostDocumentBytes) document_ += line;
      } else {
        clock.TakeTimeLine(line, lines.LineNumber());
      }
    }
    EndDocument();
    writer_.Flush();
  }

 private:
  static bool Opens(std::string_view line) {
    const std::size_t brace = line.find('{');
    return brace != std::string_view::npos && line.find('"') > brace;
  }
  static bool IsJsonLine(std::string_view line) { return Trim(line).starts_with('"') || Trim(line).starts_with('}'); }

  void EndDocument() {
    if (document_.empty()) return;
    const io::JsonValue root = parser_.Parse(document_);
    if (!root.Exists() || lacks_time_) {
      input_.Skip(root.Exists() ? "unreadable time" : "damaged JSON", first_line_, document_.substr(0, 80));
    } else {
      root.ForEachMember([&](std::string_view name, io::JsonValue card) { ReadCard(name, card); });
      if (const auto driver = root.Member("system").Member("Driver version").String())
        sink_.Facts().setup.emplace("driver", *driver);
    }
    document_.clear();
  }

  void ReadCard(std::string_view name, io::JsonValue card) {
    AmdRow row;
    row.gpu.index = AmdGpuIndex(name);
    row.time = time_;
    if (!row.gpu.index) return;
    card.ForEachMember(
        [&](std::string_view key, io::JsonValue value) { row.Put(io::NormalizeName(key), TextOf(value)); });
    writer_.Add(std::move(row), first_line_);
  }

  io::Input& input_;
  SampleSink& sink_;
  AmdRowWriter writer_;
  io::JsonParser parser_;
  std::string document_;
  std::uint64_t first_line_ = 0;
  std::optional<ParsedTime> time_;
  bool lacks_time_ = false;
};

AmdRow AmdSmiRow(io::JsonValue gpu) {
  AmdRow row;
  row.gpu.index = AmdGpuIndex(TextOf(gpu.Member("gpu")));
  row.time = ParseTime(TextOf(gpu.Member("timestamp")));
  gpu.ForEachMember(
      [&](std::string_view key, io::JsonValue value) { row.Put(key == "mem" ? "monitor_mem" : key, TextOf(value)); });
  for (const char* group : {"temperature", "power", "usage", "energy", "mem_usage"}) {
    gpu.Member(group).ForEachMember([&](std::string_view key, io::JsonValue value) {
      row.Put(key == "gfx_activity" ? "usage_gfx_activity" : key, TextOf(value));
    });
  }
  for (const char* clock : {"gfx_0", "mem_0"}) {
    gpu.Member("clock").Member(clock).ForEachMember(
        [&](std::string_view key, io::JsonValue value) { row.Put(fmt::format("{}_{}", clock, key), TextOf(value)); });
  }
  return row;
}

void ReadAmdSmi(io::Input& input, SampleSink& sink) {
  AmdRowWriter writer(input, sink);
  io::JsonArrayReader documents(input, {"gpu_data"});
  io::JsonBatch batch;
  io::JsonParser parser;
  while (documents.NextDocument()) {
    while (documents.Next(batch)) {
      for (const std::string_view element : batch.elements) {
        if (AmdRow row = AmdSmiRow(parser.Parse(element)); row.gpu.index) {
          const std::uint64_t line = row.unreadable.empty() ? 0 : batch.LineOf(element);
          writer.Add(std::move(row), line);
        } else {
          input.Skip("not a GPU's readings", batch.LineOf(element), element.substr(0, 80));
        }
      }
    }
  }
  writer.Flush();
}

bool IsRocmSmi(std::string_view head, const io::ReadOptions& /*options*/) {
  return Contains(head, "\"card") && Contains(head, "{") &&
         (Contains(head, "\"Temperature (Sensor") || Contains(head, "Package Power (W)\"") ||
          Contains(head, "\"GPU use (%)\""));
}

bool IsAmdSmi(std::string_view head, const io::ReadOptions& /*options*/) {
  return Contains(head, "\"gpu\":") &&
         (Contains(head, "\"socket_power\":") || Contains(head, "\"hotspot\":") ||
          Contains(head, "\"hotspot_temperature\":") || Contains(head, "\"gfx_activity\":"));
}

void ReadRocmSmi(io::Input& input, SampleSink& sink) { RocmSmiScanner(input, sink).Scan(); }

}  // namespace

const Format kRocmSmiJson{"rocm-smi-json", IsRocmSmi, ReadRocmSmi};
const Format kAmdSmiJson{"amd-smi-json", IsAmdSmi, ReadAmdSmi};

}  // namespace gputriage::sources
