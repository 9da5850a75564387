#include "sources/tables/columns.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace gputriage::sources {

std::optional<io::TableLayout> FindTable(std::string_view head, const io::HeaderTest& is_header,
                                         const io::ReadOptions& options) {
  auto layout = io::DetectTable(head, is_header, options.columns);
  if (!layout || layout->header != options.columns) return layout;
  for (io::RowScanner rows(head, layout->dialect); rows.Next();) {
    if (rows.LineNumber() > layout->header_line)
      return rows.Cells().size() == layout->header.size() ? layout : std::nullopt;
  }
  return layout;
}

io::TableLayout RequireTable(const io::Input& input, const io::HeaderTest& is_header, std::string_view remedy) {
  const std::string head = input.Head();
  auto layout = FindTable(head, is_header, input.Options());
  if (!layout) input.Fail(1, "the columns are not recognised", head.substr(0, head.find('\n')), remedy);
  return std::move(*layout);
}

Column FindHostColumn(const Header& header) {
  return io::FindColumn(header, {"host", "hostname", "host_name", "node", "nodename", "node_name", "node_id",
                                 "nodelist", "hosts", "hostnames", "server", "machine", "nodes"});
}

Column FindGpuCountColumn(const Header& header) {
  return io::FindColumn(
      header, {"gpus", "gpu_count", "num_gpus", "n_gpus", "ngpus", "gpus_per_node", "number_of_gpus", "gres"});
}

bool HasWord(std::string_view name, const std::vector<std::string_view>& words) {
  const std::string normal = io::NormalizeName(name);
  const std::vector<std::string_view> own = Split(normal, '_');
  return std::ranges::find_first_of(own, words) != own.end();
}

bool HasSensorColumn(const Header& header) {
  return std::ranges::any_of(header, [](const std::string& name) {
    return HasWord(name,
                   {"temp",     "temperature", "power",  "watts",   "util", "utilization", "utilisation", "clock",
                    "clocks",   "mhz",         "energy", "used",    "rpm",  "free",        "speed",       "pstate",
                    "throttle", "ecc",         "errors", "celsius", "pct",  "percent",     "usage",       "active",
                    "tflops",   "dcgm",        "pwr",    "gtemp",   "mtemp"}) &&
           !HasWord(name, {"limit", "cap", "supply", "feed", "zone"});
  });
}

const std::string& Spellings::First(std::string_view label) {
  return first_.try_emplace(ToLower(label), label).first->second;
}

std::optional<double> SecondsInUnit(std::string_view word) {
  constexpr double kYearS = 365.25 * kSecondsPerDay;
  static const std::map<std::string_view, double> units = {{"s", 1},
                                                           {"sec", 1},
                                                           {"second", 1},
                                                           {"min", 60},
                                                           {"minute", 60},
                                                           {"h", kSecondsPerHour},
                                                           {"hr", kSecondsPerHour},
                                                           {"hour", kSecondsPerHour},
                                                           {"d", kSecondsPerDay},
                                                           {"day", kSecondsPerDay},
                                                           {"week", 7 * kSecondsPerDay},
                                                           {"month", kYearS / 12},
                                                           {"y", kYearS},
                                                           {"yr", kYearS},
                                                           {"year", kYearS}};
  if (word.size() > 2 && word.ends_with('s')) word.remove_suffix(1);
  const auto unit = units.find(word);
  return unit == units.end() ? std::nullopt : std::optional(unit->second);
}

std::optional<TimeColumn> FindTimeColumn(const Header& header, const std::vector<std::string_view>& names) {
  Header normal(header.size());
  std::ranges::transform(header, normal.begin(), io::NormalizeName);
  for (const std::string_view name : names) {
    for (std::size_t i = 0; i < normal.size(); ++i) {
      if (!normal[i].starts_with(name)) continue;
      const std::string_view rest = std::string_view(normal[i]).substr(name.size());
      const auto unit_s = rest.starts_with('_') ? SecondsInUnit(rest.substr(1)) : std::nullopt;
      if (rest.empty() || rest == "_utc" || unit_s) return TimeColumn{i, unit_s};
    }
  }
  return std::nullopt;
}

}  // namespace gputriage::sources
