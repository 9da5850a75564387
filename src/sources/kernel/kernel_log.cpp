#include "sources/kernel/kernel_log.h"

#include <fmt/core.h>

#include "base/text.h"
#include "sources/kernel/log_builder.h"

namespace gputriage::sources {
namespace {

using kernel::Entry;
using kernel::EntryKind;

// Far enough back for a log of several years, or for the last leap year.
constexpr int kMostYearsBack = 8;

// "journalctl -o json-pretty" and jq spread a record over many lines.
bool IsPrettyJournal(std::string_view head) {
  const std::size_t key = head.find("\"__REALTIME_TIMESTAMP\"");
  if (key == std::string_view::npos || !Contains("{[", Trim(head).substr(0, 1))) return false;
  const std::size_t line = head.rfind('\n', key) + 1;
  return Trim(head).starts_with('[') || Trim(head.substr(line, key - line)).empty();
}

// A drain reason or a job's comment may quote the kernel.
bool IsSlurmTable(std::string_view head) {
  const std::string_view header = head.substr(0, head.find('\n'));
  return !Contains(header, ": ") && (Contains(header, "NodeName") || Contains(header, "JobID"));
}

bool LooksLikeLogLine(const Entry& entry) {
  const kernel::Prefix& prefix = entry.prefix;
  if (entry.kind != EntryKind::kOrdinary || prefix.from_dmesg) return true;
  if (prefix.tagged && !prefix.other_program) return true;
  return prefix.tagged && (!prefix.host.empty() || prefix.dating == kernel::Dating::kYearless);
}

}  // namespace

bool IsKernelLog(std::string_view head, const io::ReadOptions& /*options*/) {
  if (IsPrettyJournal(head)) return true;
  if (IsSlurmTable(head)) return false;
  kernel::EntryParser parser;
  std::size_t lines = 0;
  std::size_t log_lines = 0;
  for (const std::string_view line : Split(head, '\n')) {
    if (Trim(line).empty()) continue;
    const Entry entry = parser.Parse(line);
    if (entry.IsError() && (entry.prefix.HasTime() || entry.prefix.tagged || Trim(line).starts_with("NVRM")))
      return true;
    if (LooksLikeLogLine(entry)) {
      ++log_lines;
    } else if (IsBlank(line.front()) || line.starts_with("-- ")) {
      continue;  // continuations, and the journal's own remarks
    }
    ++lines;
  }
  return log_lines > 0 && 2 * log_lines >= lines;
}

KernelLog ReadKernelLog(io::Input& input, const KernelLogContext& context) {
  if (IsPrettyJournal(input.Head())) {
    input.Fail(1, "the journal's records are spread over several lines, or are in a list", "",
               "Export it with journalctl -o json.");
  }
  KernelLogContext attempt = context;
  std::optional<kernel::StrayRuns> strays;
  for (int years_back = 0;;) {
    kernel::LogBuilder builder(input, attempt, strays.value_or(kernel::StrayRuns()));
    kernel::ScanBlocks(input, [&](const kernel::ScannedBlock& block) { builder.Add(block); });
    if (!strays) {
      // Only the whole file shows which dates are wrong, and those must not give other lines their years.
      strays = builder.FindStrays();
      if (!strays->empty()) continue;
    }
    const std::optional<int> year = builder.Dates().FirstYear();
    if (!year || context.year) return builder.Finish();
    if (builder.Dates().YearFits()) {
      input.Assume(fmt::format("Lines without a year are taken to start in {}, from the file's date (--year).", *year));
      return builder.Finish();
    }
    if (years_back++ == kMostYearsBack) {
      input.Fail(0, "the lines have no year, and none fits the file's date", "",
                 "Give the first line's year with --year.");
    }
    attempt.year = *year - 1;
  }
}

}  // namespace gputriage::sources
