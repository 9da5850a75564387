#include "io/saving_mishaps.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"
#include "base/time_parser.h"
#include "io/archive.h"

namespace gputriage::io {
namespace {

using std::string_view_literals::operator""sv;

struct Signature {
  std::string_view bytes;
  std::string_view problem;
  std::string_view remedy;
};

constexpr std::string_view kUnpack = "Unpack it first; tar, zip, gzip, zstd, xz and bzip2 are read directly.";
constexpr std::string_view kSaveAsText = "Save it as plain text, or give the file that it was made from.";
constexpr auto kSignatures = std::to_array<Signature>({
    {"PK\x03\x04", "this is a workbook", "Save the sheet as CSV."},
    {"\xd0\xcf\x11\xe0", "this is an Excel or Word file", "Save the sheet as CSV."},
    {"7z\xbc\xaf", "this is a 7z archive", kUnpack},
    {"Rar!\x1a", "this is a rar archive", kUnpack},
    {"%PDF-", "this is a PDF document", kSaveAsText},
    {"{\\rtf", "this is a rich text (RTF) document", kSaveAsText},
    {"\xff\xfe\0\0"sv, "this is UTF-32", "Save it as UTF-8."},
    {"\0\0\xfe\xff"sv, "this is UTF-32", "Save it as UTF-8."},
    {"version https://git-lfs.", "this is a Git LFS pointer", "Fetch the file with git lfs pull."},
});

// With every digit as 9.
std::string ShapeOf(std::string_view cell) {
  std::string shape(Trim(cell));
  std::ranges::replace_if(shape, IsDigit, '9');
  return shape;
}

bool SomeCell(std::string_view text, std::string_view delimiters, bool (*matches)(std::string_view)) {
  while (!text.empty()) {
    const std::string_view cell = text.substr(0, text.find_first_of(delimiters));
    if (matches(Trim(cell))) return true;
    text.remove_prefix(std::min(cell.size() + 1, text.size()));
  }
  return false;
}

bool IsRounded(std::string_view cell) {
  const std::size_t mark = cell.find("E+");
  return mark <= 7 && ShapeOf(cell.substr(mark)) == "E+99" && cell.substr(mark + 2) >= "09";
}

bool IsMinutesAndSeconds(std::string_view cell) { return ShapeOf(cell) == "99:99.9" || ShapeOf(cell) == "99:99,9"; }

// From 2009 to 2064.
bool IsDayNumber(std::string_view cell) {
  const std::string shape = ShapeOf(cell);
  return (shape == "99999" || shape.starts_with("99999.9") || shape.starts_with("99999,9")) &&
         (cell[0] == '4' || cell[0] == '5');
}

bool IsGroupedEpoch(std::string_view cell) {
  return ShapeOf(cell).starts_with("9,999,999,999") || ShapeOf(cell).starts_with("9.999.999.999");
}

bool MayHaveThousandsPoint(std::string_view cell) {
  const std::string shape = ShapeOf(cell);
  return (shape == "9.999" || shape == "99.999" || shape == "999.999") && cell[0] != '0';
}

// "root@gpu07:~# nvidia-smi", "[root@gpu07 ~]$", "$ sacct", "PS C:\> ssh".
bool IsPrompt(std::string_view line) {
  const std::string_view word = line.substr(0, line.find(' '));
  const bool names_login = Contains(word, "@") && word.find_first_of(",;|\"") == std::string_view::npos;
  return (names_login && line.find_first_of("$#") != std::string_view::npos) || line.starts_with("$ ") ||
         line.starts_with("PS C:") || line.starts_with("Script started on ") || line.starts_with("Script done on ");
}

// A sheet that was opened without splitting its columns is saved with each row in quotes, or padded with empty cells.
bool IsUnsplitRow(std::string_view line) {
  if (line.starts_with('"')) {
    const std::string_view inside = line.substr(1, line.find('"', 1) - 1);
    return inside.find_first_of(",;|") != std::string_view::npos && line.size() <= inside.size() + 2;
  }
  const std::string_view filled = line.substr(0, line.find_last_not_of(",;") + 1);
  if (filled.size() == line.size() || Contains(filled, line.substr(line.size() - 1))) return false;
  return filled.find_first_of(",;|\t") != std::string_view::npos && !filled.starts_with('{');
}

std::string_view MishapOfTime(std::string_view text) {
  if (SomeCell(text, ",;|\t\"", IsMinutesAndSeconds) || SomeCell(text, ";\t", IsMinutesAndSeconds))
    return "a spreadsheet has cut the times down to minutes and seconds: use the original file";
  if (SomeCell(text, ";|\t\"", IsGroupedEpoch)) return "the times have thousands marks: save them as plain numbers";
  if (Contains(text, "=\"")) return "the times are saved as formulas: save them as plain text";
  // Beside a clock time, such a number is a reading or a job's id.
  if (!Contains(ShapeOf(text), "9:99") && SomeCell(text, ",;|\t", IsDayNumber))
    return "the times seem to be a spreadsheet's day numbers: format them as yyyy-mm-dd hh:mm:ss and save again";
  return {};
}

}  // namespace

bool IsTotalsRow(const std::vector<std::string_view>& cells, const std::vector<std::string>& header) {
  static constexpr auto kLabels = std::to_array<std::string_view>(
      {"total", "totals", "subtotal", "grand total", "sum", "summe", "gesamt", "average", "avg", "mean"});
  // An unnamed first column numbers the rows.
  std::size_t first = header.front().empty() && AllDigits(cells.front()) ? 1 : 0;
  while (first < cells.size() && cells[first].empty()) ++first;
  if (first == cells.size() || !IsLetter(cells[first][0])) return false;
  std::string_view cell = cells[first];
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return EqualsIgnoreCase(cell.substr(0, 6), "total ") ||
         std::ranges::any_of(kLabels, [&](std::string_view label) { return EqualsIgnoreCase(cell, label); });
}

void NoteShortYear(Input& input, std::string_view cell, DateOrder order) {
  const std::string_view date = cell.substr(0, cell.find_first_of(" T"));
  const std::string shape = ShapeOf(date);
  if (shape != "99/99/99" && shape != "99.99.99" && shape != "99-99-99") return;
  if (const auto time = ParseTime(cell, order)) {
    input.Assume(
        fmt::format("A two-digit year comes last: {} is read as {}.", date, FormatIsoTime(time->ns).substr(0, 10)));
  }
}

bool HasClockTime(std::string_view text) { return Contains(ShapeOf(text), "99:99:99"); }

void RequirePlainText(const Input& input) {
  const std::string head = ReadUpTo(*OpenBytes(input.Path()), 512);
  for (const auto& [bytes, problem, remedy] : kSignatures) {
    if (head.starts_with(bytes)) input.Fail(0, problem, "", remedy);
  }
  if (IsArchive(head)) input.Fail(0, "this is an archive, and a single file is needed here", "", "Unpack it first.");
  const std::string start = ToLower(Trim(head));
  if (start.starts_with("<!doctype html") || start.starts_with("<html"))
    input.Fail(0, "this is a web page", "", "Download the raw file, or save the text alone.");
}

std::string_view LikelyMishap(std::string_view problem, std::string_view text) {
  constexpr std::size_t kExaminedBytes = 4096;
  text = Trim(text.substr(0, kExaminedBytes));
  if (IsPrompt(text) || text.starts_with("```") || text.starts_with("// "))
    return "that line is a prompt, a code fence or a comment that came with the text: delete it";
  if (Contains(text, "\u201C") || Contains(text, "\u201D") || Contains(text, "= \u2018"))
    return "it has curly quotes, as word processors write them: type straight ones";
  if (IsUnsplitRow(text))
    return "a spreadsheet seems to have saved the rows without splitting them into columns: use the original file";
  if (SomeCell(text, ",;|\t\"", IsRounded))
    return "a spreadsheet has rounded a long number: use the original file, or keep that column as text";
  if (Contains(problem, "time")) {
    if (Contains(text, "####")) return "a spreadsheet wrote #### for the times: use the original file";
    if (const std::string_view mishap = MishapOfTime(text); !mishap.empty()) return mishap;
  }
  const bool is_bad_number = Contains(problem, "a number") || Contains(problem, "unreadable");
  if (is_bad_number && SomeCell(text, ";", MayHaveThousandsPoint))
    return "beside decimal commas, 1.234 could mean two things: save the file without thousands marks";
  return {};
}

}  // namespace gputriage::io
