#include <algorithm>
#include <map>

#include "base/text.h"
#include "sources/slurm/listing.h"

namespace gputriage::sources {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kMostTitleLines = 50;

CellShape ShapeOf(std::string_view name) {
  using enum CellShape;
  static const std::map<std::string_view, CellShape> shapes = {{"jobname", kText},       {"reason", kText},
                                                               {"constraints", kText},   {"workdir", kText},
                                                               {"submitline", kLines},   {"comment", kLines},
                                                               {"admincomment", kLines}, {"systemcomment", kLines},
                                                               {"extra", kLines},        {"nodelist", kNodes},
                                                               {"jobid", kNumber},       {"jobidraw", kNumber},
                                                               {"exitcode", kNumber},    {"derivedexitcode", kNumber},
                                                               {"elapsedraw", kNumber},  {"nnodes", kNumber},
                                                               {"state", kState},        {"start", kTime},
                                                               {"end", kTime},           {"submit", kTime},
                                                               {"timestart", kTime},     {"timeend", kTime},
                                                               {"alloctres", kResources}};
  const auto found = shapes.find(name);
  return found == shapes.end() ? kAny : found->second;
}

ListingLayout MakeLayout(Names names, std::string delimiter, std::uint64_t header_line) {
  ListingLayout layout{.delimiter = std::move(delimiter), .header_line = header_line};
  for (; !names.empty() && names.back().empty(); names.pop_back()) ++layout.trailing_cells;
  for (const std::string& name : names) {
    layout.header.push_back(ListingName(name));
    layout.shapes.push_back(ShapeOf(layout.header.back()));
  }
  return layout;
}

std::optional<ListingLayout> FixedWidth(std::string_view names, std::string_view dashes, std::uint64_t line) {
  if (!Trim(dashes).starts_with("--") || dashes.find_first_not_of("- \r") != std::string_view::npos)
    return std::nullopt;
  std::vector<std::pair<std::size_t, std::size_t>> spans;
  Names header;
  for (const std::string_view run : SplitWords(dashes)) {
    spans.emplace_back(static_cast<std::size_t>(run.data() - dashes.data()), run.size());
    header.emplace_back(Trim(names.substr(std::min(spans.back().first, names.size()), run.size())));
  }
  ListingLayout layout = MakeLayout(std::move(header), "", line);
  spans.resize(layout.header.size());
  layout.spans = std::move(spans);
  return layout;
}

// The marks that follow a line's first cell.
std::string FirstDelimiter(std::string_view line) {
  const auto in_cell = [](char c) { return IsLetter(c) || IsDigit(c) || Contains("_.+-[] \r\"", {&c, 1}); };
  const auto first = std::ranges::find_if_not(line, in_cell);
  return {first, std::find_if(first, line.end(), in_cell)};
}

Names SplitAt(std::string_view line, std::string_view delimiter) {
  Names cells;
  for (std::size_t end = line.find(delimiter); end != std::string_view::npos; end = line.find(delimiter)) {
    cells.emplace_back(Trim(line.substr(0, end)));
    line.remove_prefix(end + delimiter.size());
  }
  cells.emplace_back(Trim(line));
  return cells;
}

bool SomeRowFits(const std::vector<std::string_view>& lines, const ListingLayout& layout) {
  std::vector<std::string_view> cells;
  return std::ranges::any_of(
      lines, [&](std::string_view line) { return CutRow(line, layout, cells) && HasRightShapes(cells, layout); });
}

std::optional<ListingLayout> FindHeader(const std::vector<std::string_view>& lines, const io::HeaderTest& is_header) {
  for (std::size_t i = 0; i < lines.size(); ++i) {
    auto layout = i + 1 < lines.size() ? FixedWidth(lines[i], lines[i + 1], i + 2) : std::nullopt;
    if (const std::string delimiter = FirstDelimiter(lines[i]); !layout && !delimiter.empty()) {
      const std::string_view line = Trim(lines[i]);
      const bool padded = delimiter == "|" && (line.ends_with(',') || line.ends_with(';'));
      const std::string_view names = padded ? line.substr(0, line.find_last_not_of(line.back()) + 1) : lines[i];
      layout = MakeLayout(SplitAt(names, delimiter), delimiter, i + 1);
      if (padded) layout->padding = line.back();
    }
    if (layout && is_header(layout->header)) return layout;
  }
  return std::nullopt;
}

std::optional<ListingLayout> UseGivenNames(const std::vector<std::string_view>& lines, const Names& columns) {
  const std::string delimiter = FirstDelimiter(lines.front());
  if (delimiter.empty()) return std::nullopt;
  ListingLayout layout = MakeLayout(columns, delimiter, 0);
  const Names first = SplitAt(lines.front(), delimiter);
  layout.trailing_cells = first.size() > columns.size() && first.back().empty() ? 1 : 0;
  return SomeRowFits({lines.front()}, layout) ? std::optional(layout) : std::nullopt;
}

}  // namespace

std::string ListingName(std::string_view title) {
  std::string joined(title);
  std::erase(joined, ' ');
  return io::NormalizeName(joined);
}

std::optional<ListingLayout> DetectListing(std::string_view head, const io::HeaderTest& is_header,
                                           const Names& columns) {
  std::vector<std::string_view> lines = Split(head, '\n');
  if (lines.empty()) return std::nullopt;
  lines.resize(std::min(lines.size(), kMostTitleLines));
  auto written = FindHeader(lines, is_header);
  const bool renames = std::ranges::any_of(columns, [](const std::string& name) { return Contains(name, "="); });
  if (written && !(renames && written->delimiter.size() == 1)) return written;
  if (auto layout = is_header(columns) ? UseGivenNames(lines, columns) : std::nullopt) return layout;
  // What a spreadsheet saved, or columns that are to be renamed.
  auto table = io::DetectTable(head, is_header, columns);
  if (!table) return written;
  ListingLayout layout = MakeLayout(std::move(table->header), {table->dialect.delimiter}, table->header_line);
  // --columns is given for all files of a command, so it alone does not make this one a listing.
  const bool names_were_given = !columns.empty() && layout.header == MakeLayout(columns, "", 0).header;
  if (names_were_given && !SomeRowFits(lines, layout)) return std::nullopt;
  return layout;
}

ListingLayout RequireListing(const io::Input& input, const io::HeaderTest& is_header, std::string_view remedy) {
  const std::string head = input.Head();
  auto layout = DetectListing(head, is_header, input.Options().columns);
  if (!layout) input.Fail(1, "the columns are not recognised", head.substr(0, head.find('\n')), remedy);
  return std::move(*layout);
}

}  // namespace gputriage::sources
