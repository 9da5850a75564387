#include "ingest/unexamined.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/text.h"
#include "ingest/formats.h"
#include "sources/formats.h"

namespace gputriage::ingest {
namespace {

// A fault lasts for many readings, so the odd row that a crash tore hides none.
constexpr std::uint64_t kReadingsPerTolerableRow = 1000;

bool IsOneOf(const InputRecord& record, std::initializer_list<const sources::Format*> formats) {
  return std::ranges::any_of(formats, [&](const sources::Format* format) { return format->name == record.format; });
}

// They give only energy or a run's totals.
bool CannotHoldFault(const InputRecord& record) {
  return IsOneOf(record, {&sources::kIpmitool, &sources::kMlperfPower, &sources::kRedfish, &sources::kCodeCarbon,
                          &sources::kDeepSpeedProfile, &sources::kHfTrainer});
}

// In the other formats, what is skipped may be the one line that reports a fault, or a whole series.
bool HasReadingPerRow(const InputRecord& record) {
  return IsOneOf(record, {&sources::kNvidiaSmiCsv, &sources::kNvidiaSmiDmon, &sources::kDcgmiDmon,
                          &sources::kPrometheusText, &sources::kSeriesCsv, &sources::kAmdCsv, &sources::kTidyCsv,
                          &sources::kGenericCsv, &sources::kWandbEvents, &sources::kWandbCsv});
}

bool Skipped(const InputRecord& record, std::string_view reason) {
  return record.skipped_by_reason.contains(std::string(reason));
}

std::string DescribeSkipped(const InputRecord& record, const std::string& name) {
  if (Skipped(record, kPartialAnswer)) return "part of the readings of " + name;
  if (Skipped(record, kCompressedDataCut)) return "the end of " + name;
  std::uint64_t tolerable = 0;
  if (HasReadingPerRow(record)) {
    // A logger that is still running has written half of its last line.
    const bool is_torn = Skipped(record, "cut short") || Skipped(record, "cut-off last line");
    tolerable = record.records / kReadingsPerTolerableRow + (is_torn ? 1 : 0);
  }
  const auto totals = record.skipped_by_reason.find("a row of totals");
  const std::uint64_t damaged = record.skipped - (totals == record.skipped_by_reason.end() ? 0 : totals->second);
  return damaged > tolerable ? fmt::format("{} of {}", Count(damaged, "damaged row"), name) : "";
}

// Without the path and line that lead the message.
std::string_view ReasonOf(const InputRecord& record) {
  std::string_view text = record.left_out;
  for (const std::string& name : {record.path, Printable(record.path)}) {
    if (!text.starts_with(name + ":")) continue;
    text.remove_prefix(name.size());
    return text.substr(std::min(text.size(), text.find_first_not_of(":0123456789 ")));
  }
  return text;
}

std::string DescribeLeftOut(const InputRecord& record, const std::string& name) {
  const std::string_view reason = ReasonOf(record);
  if (reason.starts_with(kNotCollected)) return std::string(reason.substr(kNotCollected.size()));
  if (reason.starts_with(kUnlistedFolder)) return "the unreadable folder " + name;
  for (const std::string_view harmless : {kSameContent, kTakenAsCopy, kOtherKind, kOwnResult, kJustRotated}) {
    if (reason.starts_with(harmless)) return "";
  }
  if (record.format.empty() && IsDocument(record.path)) return "";
  // Slurm prints a header alone when nothing happened.
  if (reason.starts_with(kNoData) &&
      (record.format == kSacctFormat || record.format == kSacctJsonFormat || record.format == kNodeEventsFormat))
    return "";
  if (reason.starts_with(kEmptyFile) || reason.starts_with(kNoData)) return "the empty file " + name;
  return (reason.starts_with(kNotRecognised) ? "the unrecognised file " : "the unreadable file ") + name;
}

}  // namespace

bool IsDocument(const std::string& path) {
  const std::filesystem::path file = ToLower(std::filesystem::path(path).filename().string());
  constexpr std::array kStems = {"license", "licence", "notes", "sha256sums", "md5sums"};
  constexpr std::array kEndings = {".md",  ".rst", ".html", ".htm",   ".pdf",  ".png",  ".jpg", ".jpeg",   ".gif",
                                   ".svg", ".py",  ".sh",   ".ipynb", ".toml", ".yaml", ".yml", ".sha256", ".md5"};
  return file.string().starts_with("readme") || std::ranges::count(kStems, file.stem().string()) > 0 ||
         std::ranges::count(kEndings, file.extension().string()) > 0;
}

void NoteUnexamined(std::span<const InputRecord> records, Provenance& provenance) {
  std::set<std::string> noted(provenance.unexamined.begin(), provenance.unexamined.end());
  for (const InputRecord& record : records) {
    if (CannotHoldFault(record)) continue;
    const std::string name = record.path == "-" ? "standard input" : record.path;
    std::string phrase = record.left_out.empty() ? DescribeSkipped(record, name) : DescribeLeftOut(record, name);
    if (!phrase.empty() && noted.insert(phrase).second) provenance.unexamined.push_back(std::move(phrase));
  }
}

}  // namespace gputriage::ingest
