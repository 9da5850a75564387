#include <fmt/core.h>

#include <algorithm>

#include "report/html/blocks.h"
#include "report/html/page_data.h"
#include "report/html/thinning.h"

namespace gputriage::report::html {
namespace {

constexpr std::size_t kBytesPerCell = 3;
constexpr std::size_t kLeastRows = 16;
constexpr std::size_t kMostRows = 20'000;
constexpr std::size_t kMostColumns = 256;

std::size_t DivideUp(std::size_t a, std::size_t b) { return (a + b - 1) / b; }

// How many neighbouring rows and columns share a cell.
struct Merging {
  std::size_t rows = 1;
  std::size_t columns = 1;
};

Merging MergingToFit(const HeatMap& map, std::size_t bytes) {
  const std::size_t rows = std::max<std::size_t>(map.row_names.size(), 1);
  const std::size_t columns = std::max<std::size_t>(map.column_names.size(), 1);
  std::size_t name_bytes = 0;
  for (const std::string& name : map.row_names) name_bytes += Label(name).size() + 4;
  // A row's name comes twice: with its link, or with the name of the last row merged into it.
  const std::size_t row_bytes = std::min(columns, kMostColumns) * kBytesPerCell + 2 * name_bytes / rows + 5;
  return {DivideUp(rows, std::clamp(bytes / row_bytes, kLeastRows, kMostRows)), DivideUp(columns, kMostColumns)};
}

Array MergeNames(const std::vector<std::string>& names, std::size_t each) {
  Array merged;
  for (std::size_t first = 0; first < names.size(); first += each) {
    const std::size_t last = std::min(first + each, names.size()) - 1;
    merged.emplace_back(Label(names[first]) + (last == first ? "" : " – " + Label(names[last])));
  }
  return merged;
}

std::vector<double> MergeCells(const HeatMap& map, const Merging& merging) {
  const std::size_t columns = map.column_names.size();
  const std::size_t merged_columns = DivideUp(columns, merging.columns);
  std::vector<double> merged(DivideUp(map.row_names.size(), merging.rows) * merged_columns, std::nan(""));
  const auto weight = [&](double value) { return map.centre ? std::abs(value - *map.centre) : value; };
  for (std::size_t i = 0; i < std::min(map.cells.size(), map.row_names.size() * columns); ++i) {
    double& kept = merged[i / columns / merging.rows * merged_columns + i % columns / merging.columns];
    if (std::isfinite(map.cells[i]) && (std::isnan(kept) || weight(map.cells[i]) > weight(kept))) kept = map.cells[i];
  }
  return merged;
}

}  // namespace

Object Encode(const HeatMap& map, std::size_t bytes) {
  const Merging merging = MergingToFit(map, bytes);
  const std::vector<double> cells = MergeCells(map, merging);
  Extent range;
  for (const double cell : cells) range.Add(cell);
  const int decimals = std::clamp(map.decimals, 0, 12);
  const int exponent = std::max(-decimals, RoundingExponent(range.low, range.high, 1e12));
  Array links;
  if (merging.rows == 1) {
    for (const std::string& link : map.row_links) links.emplace_back(Label(link));
  }
  std::string note;
  if (merging.rows * merging.columns > 1) {
    note = fmt::format("To fit on this page, each cell is the {} of {} × {} neighbouring cells.",
                       map.centre ? "furthest from the centre" : "highest", merging.rows, merging.columns);
  }
  return {{"kind", "heatMap"},
          {"title", Label(map.title)},
          {"unit", Label(map.unit)},
          {"decimals", decimals},
          {"rows", MergeNames(map.row_names, merging.rows)},
          {"links", std::move(links)},
          {"columns", MergeNames(map.column_names, merging.columns)},
          {"cells", PackNumbers(cells, exponent)},
          {"centre", map.centre},
          {"low", map.low.value_or(range.low)},
          {"high", map.high.value_or(range.high)},
          {"note", note}};
}

}  // namespace gputriage::report::html
