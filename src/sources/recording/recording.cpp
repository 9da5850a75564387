#include "sources/recording/recording.h"

#include <fmt/core.h>

#include "base/text.h"
#include "io/json.h"
#include "model/serial_number.h"
#include "sources/formats.h"

namespace gputriage::sources {
namespace {

using io::JsonValue;

constexpr std::size_t kMostBytes = std::size_t{16} << 20;

std::string Text(JsonValue value) { return std::string(value.String().value_or("")); }

std::optional<TimeNs> Time(JsonValue value) {
  const auto text = value.String();
  const auto parsed = text ? ParseTime(*text) : std::nullopt;
  return parsed ? std::optional(parsed->ns) : std::nullopt;
}

GpuIdentity ReadGpu(JsonValue object) {
  return {.index = AsGpuIndex(object.Member("gpu").Integer()),
          .uuid = NormalizeUuid(Text(object.Member("gpu_uuid"))),
          .pci = NormalizePci(Text(object.Member("pci"))),
          .model = Text(object.Member("model")),
          .serial = NormalizeSerial(Text(object.Member("gpu_serial")))};
}

Finding ReadFinding(JsonValue object, const std::string& host) {
  StoredWords failure{.message = Text(object.Member("message")), .action = Text(object.Member("action"))};
  object.Member("evidence").ForEachItem([&](JsonValue line) { failure.evidence.push_back(Text(line)); });
  Finding finding{.kind = Kind::kBurnFailed,
                  .stated_cause = Text(object.Member("cause")),
                  .host = std::string(object.Member("host").String().value_or(host)),
                  .gpu = ReadGpu(object),
                  .subject = Text(object.Member("subject")),
                  .first_seen = Time(object.Member("first_seen")),
                  .last_seen = Time(object.Member("last_seen")),
                  .symptom = std::move(failure),
                  .gpu_hours_lost = object.Member("gpu_hours_lost").Number(),
                  .kwh_lost = object.Member("kwh_lost").Number()};
  for (const Severity severity : {Severity::kWarning, Severity::kCritical}) {
    if (object.Member("severity").String() == Name(severity)) finding.severity = severity;
  }
  if (object.Member("basis").String() == Name(Basis::kExtrapolated)) finding.basis = Basis::kExtrapolated;
  return finding;
}

void ReadFigures(JsonValue object, std::span<const RecordedFigure> figures, RunFacts& facts) {
  for (const auto& [key, figure] : figures) {
    if (const auto value = object.Member(key).Number(); value && *value >= 0) facts.*figure = value;
  }
}

void ReadTexts(JsonValue object, std::map<std::string, std::string>& texts) {
  object.ForEachMember([&](std::string_view key, JsonValue value) {
    if (value.String()) texts[std::string(key)] = Text(value);
  });
}

// Why the samples may not cover the whole of the work, or nothing.
std::string Shortfall(JsonValue run) {
  if (!run.Member("ended").String()) return "The recording is still running, or was cut short";
  if (run.Member("complete").Boolean() != true) return "Part of the recording is missing";
  const JsonValue job = run.Member("job");
  if (!job.Member("program").String()) return "";
  const auto status = job.Member("exit_status").Integer();
  if (!status) return "The recording stopped before its command did";
  return *status == 0 ? "" : fmt::format("The recorded command failed with status {}", *status);
}

void ReadWork(JsonValue run, io::Input& input, RunFacts& facts) {
  ReadFigures(run.Member("work"), kWorkFigures, facts);
  const std::string shortfall = Shortfall(run);
  if (shortfall.empty()) return;
  const bool had_totals = facts.flops || facts.samples || facts.tokens;
  facts.flops = facts.samples = facts.tokens = std::nullopt;
  input.Warn(shortfall + (had_totals ? ", so its stated amount of work is not used." : "."));
}

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  return Trim(head).starts_with('{') && Contains(head, fmt::format("\"{}\"", kRecordingVersionKey));
}

void Read(io::Input& input, SampleSink& sink) {
  io::JsonParser parser;
  const JsonValue run = parser.Parse(io::ReadUpTo(*input.OpenText(), kMostBytes));
  const auto version = run.Member(kRecordingVersionKey).Integer();
  if (!version) input.Fail(0, "a recording's details are damaged", "", "Its samples.csv can be read without them.");
  if (*version != kRecordingVersion) {
    input.Fail(0, fmt::format("the recording is of version {}", *version), "", "Use a newer gputriage.");
  }
  input.CountRecords();

  RunFacts facts;
  const std::string host = Text(run.Member("host"));
  ReadTexts(run.Member("labels"), facts.labels);
  ReadTexts(run.Member("setup"), facts.setup);
  ReadFigures(run.Member("idle"), kIdleFigures, facts);
  ReadWork(run, input, facts);
  run.Member("gpus").ForEachItem([&](JsonValue gpu) {
    if (const auto tflops = gpu.Member("tflops").Number()) facts.gpus.push_back({host, ReadGpu(gpu), *tflops});
  });
  run.Member("findings").ForEachItem([&](JsonValue item) { facts.findings.push_back(ReadFinding(item, host)); });
  run.Member("warnings").ForEachItem([&](JsonValue line) { input.Warn("While recording: " + Printable(Text(line))); });
  sink.Facts() = std::move(facts);
}

}  // namespace

const Format kRecording = {"recording", Detect, Read};

}  // namespace gputriage::sources
