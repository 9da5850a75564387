#include "cli/input_flags.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/overwriting.h"
#include "cli/progress.h"
#include "cli/prometheus_flags.h"
#include "ingest/kubernetes_server.h"
#include "ingest/telemetry_loader.h"
#include "io/environment.h"

namespace gputriage::cli {
namespace {

std::vector<ingest::ZoneRule> ZoneRules(const Arguments& arguments) {
  std::vector<ingest::ZoneRule> rules;
  for (const std::string& text : arguments.Texts("--timezone")) {
    const std::size_t equals = text.rfind('=');
    const bool has_glob = equals != std::string::npos;
    rules.push_back({has_glob ? text.substr(0, equals) : "", TimeZone::Named(text.substr(has_glob ? equals + 1 : 0))});
  }
  return rules;
}

std::optional<TimeNs> DateOrAge(const Arguments& arguments, const std::string& flag,
                                const ingest::IngestOptions& options) {
  const auto text = arguments.Text(flag);
  if (!text) return std::nullopt;
  const TimeNs now = io::WallTime();
  if (const auto age_s = *text == "now" ? 0 : ParseDuration(*text))
    return now - FromSeconds(std::min(*age_s, ToSeconds(now)));
  const auto time = ParseTime(*text, options.read.date_order);
  if (!time) {
    throw UsageError(fmt::format(
        "{} needs a date such as 2026-03-01 or 2026-03-01T12:00, or an age such as 7d, not {}.", flag, Quoted(*text)));
  }
  TimeZone zone;
  for (const ingest::ZoneRule& rule : options.zones) {
    if (rule.glob.empty()) zone = rule.zone;
  }
  return time->is_local ? zone.ToUtc(time->ns) : time->ns;
}

std::vector<std::string> FormatNames() {
  std::vector<std::string> names;
  for (const ingest::KnownFormat& format : ingest::Formats()) names.emplace_back(format.name);
  return names;
}

}  // namespace

FlagGroup FileFlags() {
  return {
      "Input (files, folders or -; plain, gzip or zstd)",
      {{"--input-format", takes::OneOf(FormatNames(), "NAME"), "The format, where it cannot be told from the content."},
       {"--columns", takes::Text("A,B"), "Names the columns of a headerless table; OLD=NEW renames one."},
       {"--strict", takes::Nothing(), "Stop at a damaged row instead of skipping it."},
       {"--threads", takes::Integer(), "Use at most this many cores. Results do not depend on it."}}};
}

FlagGroup InputFlags() {
  FlagGroup group = FileFlags();
  group.flags.insert(
      group.flags.begin(),
      {{"--since", takes::Text("WHEN"), "Use only data from this date, or this age (7d), on."},
       {"--until", takes::Text("WHEN"), "Use only data before this date or age."},
       {"--timezone", takes::Text("[GLOB=]ZONE"),
        "The zone of times that give none, for all files or some. Default: UTC.", Use::kRepeatable},
       {"--date-order", takes::OneOf({"dmy", "mdy"}), "How to read a date such as 03/04/2026."},
       {"--host-pattern", takes::Text("REGEX"), "Finds the host in a file's path, where the data names none."}});
  return group;
}

FlagGroup TelemetryInputFlags() {
  FlagGroup group = InputFlags();
  group.flags.insert(
      group.flags.end() - 2,
      {{"--interval", takes::Duration(), "The time between samples of a log without times."},
       {"--gpus-per-host", takes::Integer(), "The rows in each round of a log that does not name its GPUs."}});
  return group;
}

ingest::IngestOptions ReadInputFlags(const Arguments& arguments) {
  ingest::IngestOptions options{.format = arguments.Text("--input-format").value_or(""),
                                .host_pattern = arguments.Text("--host-pattern").value_or(""),
                                .zones = ZoneRules(arguments)};
  io::ReadOptions& read = options.read;
  read.strict = arguments.Has("--strict");
  read.interval_s = arguments.PositiveDurationS("--interval");
  read.gpus_per_host = arguments.Integer("--gpus-per-host", 1, 1024);
  read.columns = arguments.List("--columns");
  if (const auto order = arguments.Text("--date-order")) {
    read.date_order = *order == "dmy" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
  read.window = {DateOrAge(arguments, "--since", options), DateOrAge(arguments, "--until", options)};
  if (read.window.since && read.window.until && *read.window.since >= *read.window.until) {
    throw UsageError("--since must come before --until.");
  }
  return options;
}

std::vector<ingest::InputFile> FindInputs(const Arguments& arguments, const std::vector<ingest::InputKind>& wanted,
                                          Provenance& provenance, bool paths_are_runs) {
  ingest::IngestOptions options = ReadInputFlags(arguments);
  options.paths_are_runs = paths_are_runs;
  const auto server = ReadPrometheusFlags(arguments, options.read);
  std::vector<ingest::InputFile> files;
  if (!server || !arguments.operands.empty())
    files = ingest::FindInputs(arguments.operands, wanted, options, provenance);
  if (server && std::ranges::count(wanted, ingest::InputKind::kFaults) > 0) {
    if (const auto states = ingest::KubernetesServerInput(*server)) files.push_back(*states);
  }
  if (server) files.push_back(*server);
  for (ingest::InputFile& file : files) {
    RefuseToOverwrite(file.name, arguments);
    file.coalesce_s = arguments.DurationS("--coalesce").value_or(file.coalesce_s);
  }
  ExpectReading(files);
  return files;
}

std::vector<telemetry::Run> LoadRuns(const Arguments& arguments, Provenance& provenance, telemetry::Detail detail) {
  auto files = FindInputs(arguments, {ingest::InputKind::kTelemetry}, provenance, true);
  for (ingest::InputFile& file : files) file.detail = detail;
  std::vector<std::string> names = arguments.operands;
  if (arguments.Has("--prometheus")) names.push_back(files.back().name);
  return ingest::LoadRuns(names, files, provenance);
}

}  // namespace gputriage::cli
