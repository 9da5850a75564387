#include "ingest/input_files.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "ingest/bundles.h"
#include "ingest/containers.h"
#include "ingest/file_search.h"
#include "ingest/host_names.h"
#include "ingest/mixed_series.h"
#include "ingest/read_account.h"
#include "ingest/same_cards.h"
#include "ingest/shard_file.h"
#include "ingest/unexamined.h"
#include "io/number.h"
#include "io/parquet.h"
#include "io/saving_mishaps.h"
#include "sources/formats.h"
#include "sources/job_output/job_output.h"

namespace gputriage::ingest {
namespace {

struct Probe {
  std::size_t content_hash = 0;
  bool hashed_whole = false;
  std::string problem;
  std::vector<const KnownFormat*> further_formats;
};

std::optional<TimeZone> ZoneOf(const std::string& name, const std::vector<ZoneRule>& rules) {
  std::optional<TimeZone> zone;
  for (const ZoneRule& rule : rules) {
    if (rule.glob.empty()) zone = rule.zone;
    const bool matches =
        fnmatch(rule.glob.c_str(), name.c_str(), 0) == 0 || fnmatch(("*/" + rule.glob).c_str(), name.c_str(), 0) == 0;
    if (!rule.glob.empty() && matches) return rule.zone;
  }
  return zone;
}

std::string KindNames(const std::vector<InputKind>& kinds) {
  std::vector<std::string> names;
  names.reserve(kinds.size());
  for (const InputKind kind : kinds) names.emplace_back(Name(kind));
  return Join(names, " or ");
}

// Prose and logs have commas too, but not equally many on each line, and no numbers between them.
bool HasEvenRows(std::string_view head) {
  std::vector<std::string_view> lines = Split(head, '\n');
  lines.resize(std::min<std::size_t>(lines.size(), 3));
  return std::ranges::any_of(std::string_view(",;\t"), [&](char mark) {
    const std::vector<std::string_view> cells = Split(lines.back(), mark);
    const auto is_as_wide = [&](std::string_view line) { return Split(line, mark).size() == cells.size(); };
    const auto is_number = [](std::string_view cell) { return io::ParseQuantity(cell).has_value(); };
    return cells.size() > 1 && std::ranges::all_of(lines, is_as_wide) && std::ranges::any_of(cells, is_number);
  });
}

[[noreturn]] void FailUnrecognised(const io::Input& input, std::string_view head,
                                   const std::vector<InputKind>& wanted) {
  head = Trim(head);
  if (head.empty()) input.Fail(0, kEmptyFile, "", "Check the command that wrote it.");
  // JSON's first line may be a lone bracket, which would show nothing.
  const std::size_t curly =
      head[0] == '{' || head[0] == '[' ? std::min(head.find("\u201C"), head.find("\u201D")) : std::string_view::npos;
  const std::size_t start = curly == std::string_view::npos ? 0 : head.rfind('\n', curly) + 1;
  const std::string_view line = Trim(head.substr(start, head.find('\n', start) - start));
  const auto line_number = static_cast<std::uint64_t>(std::ranges::count(head.substr(0, start), '\n')) + 1;
  // --columns maps telemetry only.
  const bool wants_telemetry = std::ranges::find(wanted, InputKind::kTelemetry) != wanted.end();
  const bool looks_like_table = wants_telemetry && head[0] != '{' && start == 0 && HasEvenRows(head);
  input.Fail(
      line_number, fmt::format("{} {}", kNotRecognised, KindNames(wanted)), line,
      !looks_like_table ? "If it is, name its format with --input-format."
      : IsDigit(line[0]) || line.starts_with("GPU-")
          ? "A table without a header needs --columns, such as --columns timestamp,index,power.draw,temperature.gpu."
          : "Say what its columns hold with --columns OLD=NEW, such as --columns Watts=power_w,Heat=temp_c.");
}

std::string_view CommandFor(InputKind kind) {
  if (kind == InputKind::kServing) return "calibrate";
  return kind == InputKind::kRequests ? "simulate" : "diagnose";
}

// A job's output often starts with nvidia-smi's table, and may hold nothing that marks it.
bool IsOutputOfJob(const InputFile& file, std::string_view head) {
  if (file.format == nullptr) return !Trim(head).empty() && sources::HasJobOutputName(file.name);
  return file.format->name == kJobOutputFormat ||
         (file.format->telemetry == &sources::kNvidiaSmiTable && sources::IsJobOutput(head, file.options));
}

void Recognise(InputFile& file, const std::vector<InputKind>& wanted, const KnownFormat* stated, Probe& probe) {
  const io::Input input = file.Open();
  io::RequirePlainText(input);
  std::string head = input.Head();
  if (io::IsParquet(head)) {
    file.spool = io::ParquetToCsv(input);
    file.path = file.spool->Path();
    head = io::ReadUpTo(*io::OpenText(file.path), io::kProbeBytes);
  }
  probe.content_hash = std::hash<std::string>()(head);
  probe.hashed_whole = head.size() < io::kProbeBytes;
  const bool is_history = head.starts_with("SQLite format 3") && Contains(head.substr(0, 100), "GPUT");
  if (is_history || (head.starts_with("{\n  \"schema\": ") && Contains(head, ",\n  \"inputs\": [")))
    input.Fail(0, kOwnResult, "", "Give the logs that it was made from.");
  if (file.format == nullptr) file.format = stated;
  if (kShardFormat.detect(head, file.options)) {
    file.format = &FormatNamed(kShardFormat.name);
    // A repeated shard is an error of the merge, and not a copy to pass over.
    probe = {.content_hash = std::hash<std::string>()(file.name), .hashed_whole = true};
  }
  if (file.format == nullptr) file.format = DetectFormat(Formats(), head, file.options);
  if (stated == nullptr && std::ranges::count(wanted, InputKind::kFaults) > 0 && IsOutputOfJob(file, head)) {
    file.format = &FormatNamed(kJobOutputFormat);
    probe = {.content_hash = std::hash<std::string>()(file.name), .hashed_whole = true};  // jobs may fail alike
  }
  if (file.format == nullptr) FailUnrecognised(input, head, wanted);
  if (stated == nullptr) {
    const auto formats = FormatsWithin(input, *file.format, wanted);
    file.format = formats.front();
    probe.further_formats.assign(formats.begin() + 1, formats.end());
  }
  if (std::find(wanted.begin(), wanted.end(), file.format->kind) == wanted.end()) {
    input.Fail(0,
               fmt::format("{}{} ({}), and this command reads {}", kOtherKind, Name(file.format->kind),
                           file.format->name, KindNames(wanted)),
               "", fmt::format("Give it to gputriage {}.", CommandFor(file.format->kind)));
  }
}

// Rotation leaves kern.log empty beside kern.log.1 or kern.log-20260301.
bool WasJustRotated(const InputFile& file, const std::vector<InputFile>& files) {
  std::error_code unknown;
  if (std::filesystem::file_size(file.path, unknown) != 0) return false;
  const std::size_t length = file.name.size();
  return std::ranges::any_of(files, [&](const InputFile& other) {
    const std::string& name = other.name;
    return name.size() > length + 1 && name.starts_with(file.name) && (name[length] == '.' || name[length] == '-') &&
           IsDigit(name[length + 1]);
  });
}

// Only files that start alike are read to the end.
void MarkRepeats(const std::vector<InputFile>& files, bool paths_are_runs, std::vector<Probe>& probes) {
  std::map<std::size_t, int> alike;
  for (const Probe& probe : probes) alike[probe.content_hash] += probe.problem.empty() ? 1 : 0;
  ParallelFor(files.size(), [&](std::size_t i) {
    Probe& probe = probes[i];
    if (probe.problem.empty() && !probe.hashed_whole && alike.at(probe.content_hash) > 1)
      probe.content_hash = HashContent(files[i]);
    // Two nodes may well give the same answer.
    if (!files[i].stated_host.empty()) probe.content_hash ^= std::hash<std::string>()(files[i].stated_host);
  });
  // A run keeps a file that an earlier run also has, unless it has nothing else.
  std::map<std::size_t, std::size_t> first_with;
  std::set<std::size_t> own_runs;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (probes[i].problem.empty() && first_with.try_emplace(probes[i].content_hash, i).second && paths_are_runs) {
      own_runs.insert(files[i].operand);
    }
  }
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> first_in_run;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!probes[i].problem.empty()) continue;
    const std::size_t first =
        own_runs.contains(files[i].operand)
            ? first_in_run.try_emplace({files[i].operand, probes[i].content_hash}, i).first->second
            : first_with.at(probes[i].content_hash);
    if (first != i)
      probes[i].problem = fmt::format("{}: {} {}, which counts once.", files[i].name, kSameContent, files[first].name);
  }
}

}  // namespace

std::string InputFile::HostCalled(std::string_view name_in_data) const {
  const std::string called(name_in_data);
  return other_names && other_names->contains(called) ? other_names->at(called) : called;
}

std::vector<InputFile> FindInputs(const std::vector<std::string>& operands, const std::vector<InputKind>& wanted,
                                  const IngestOptions& options, Provenance& provenance) {
  const KnownFormat* stated = options.format.empty() ? nullptr : &FormatNamed(options.format);
  std::vector<InputFile> files = OpenContainers(SearchPaths(operands, provenance), options.read.strict, provenance);
  ApplyManifests(files, provenance);
  std::vector<Probe> probes(files.size());
  ParallelFor(files.size(), [&](std::size_t i) {
    const std::optional<TimeZone> stated_zone = std::exchange(files[i].options, options.read).zone;
    files[i].options.zone = stated_zone ? stated_zone : ZoneOf(files[i].name, options.zones);
    try {
      Recognise(files[i], wanted, stated, probes[i]);
    } catch (const InputError& error) {
      if (files[i].named) throw;
      probes[i].problem =
          WasJustRotated(files[i], files) ? fmt::format("{}: {}.", files[i].name, kJustRotated) : error.what();
    }
  });
  MarkRepeats(files, options.paths_are_runs, probes);

  std::vector<InputFile> usable;
  ReadAccount account;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (probes[i].problem.empty()) {
      usable.push_back(files[i]);
      for (const KnownFormat* format : probes[i].further_formats) usable.emplace_back(files[i]).format = format;
    } else if (files[i].format != nullptr || !IsDocument(files[i].name) ||
               std::ranges::count(operands, files[i].name) > 0) {
      // A README or a page that merely lies in a folder is no input.
      const bool other_kind =
          files[i].format != nullptr && std::find(wanted.begin(), wanted.end(), files[i].format->kind) == wanted.end();
      account.LeaveOut(files[i], probes[i].problem, !other_kind && !IsDocument(files[i].name));
    }
  }
  if (usable.empty()) account.FailNothingUsable(KindNames(wanted), operands);
  std::move(account).WriteTo(provenance);
  NameHosts(usable, options.host_pattern);
  for (auto first = usable.begin(); first != usable.end();) {
    const auto end = std::find_if(first, usable.end(), [&](const InputFile& file) {
      return options.paths_are_runs && file.operand != first->operand;
    });
    NameHostsByCards({std::exchange(first, end), end}, !options.host_pattern.empty());
  }
  return usable;
}

std::size_t HashContent(const InputFile& file) {
  const auto source = io::OpenText(file.path);
  std::size_t hash = 0;
  // Full chunks, so that a compressed copy is cut at the same places.
  for (std::string chunk; !(chunk = io::ReadUpTo(*source, std::size_t{1} << 20)).empty();)
    hash = hash * 0x100000001b3 + std::hash<std::string>()(chunk);
  return hash;
}

std::vector<InputFile> OfKind(const std::vector<InputFile>& files, InputKind kind) {
  std::vector<InputFile> chosen;
  std::copy_if(files.begin(), files.end(), std::back_inserter(chosen),
               [&](const InputFile& file) { return file.format->kind == kind; });
  return chosen;
}

}  // namespace gputriage::ingest
