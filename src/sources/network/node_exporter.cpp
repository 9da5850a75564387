#include <array>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "io/exposition.h"
#include "io/line_reader.h"
#include "sources/inspection.h"

// InfiniBand and EDAC counters, from one scrape of node_exporter or several.
namespace gputriage::sources {
namespace {

bool IsNodeExporter(std::string_view head, const io::ReadOptions& /*options*/) {
  const auto has = [&](std::string_view name) { return Contains(head, name); };
  // A whole scrape is longer than the head, and starts with the Go runtime's figures.
  return !has("DCGM_FI_") && (has("node_infiniband_") || has("node_edac_") || has("node_boot_time_seconds"));
}

struct SeriesCourse {
  double last = 0;
  double growth = 0;
};

using SeriesKey = std::array<std::string, 3>;  // host, part and name

std::map<SeriesKey, SeriesCourse> FollowSeries(io::Input& input) {
  std::map<SeriesKey, SeriesCourse> courses;
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    if (!line.starts_with("node_infiniband_") && !line.starts_with("node_edac_")) continue;
    const auto sample = io::ParseExpositionLine(line);
    io::Labels labels;
    if (!sample || !io::ParseLabels(sample->labels, labels)) {
      input.Skip("damaged line", lines.LineNumber(), line);
      continue;
    }
    std::map<std::string, std::string> by_name;
    for (io::Label& label : labels) by_name[label.name] = std::move(label.value);
    const std::string host = by_name.contains("node") ? by_name["node"] : by_name["instance"];
    const std::string part =
        by_name.contains("device") ? by_name["device"] + ":" + by_name["port"] : "MC" + by_name["controller"];
    const auto [entry, is_new] =
        courses.try_emplace({host.substr(0, host.rfind(':')), part, std::string(sample->name)});
    // A counter that falls was reset by a boot.
    if (!is_new && sample->value > entry->second.last) entry->second.growth += sample->value - entry->second.last;
    entry->second.last = sample->value;
    input.CountRecords();
  }
  return courses;
}

void ReadNodeExporter(io::Input& input, Inspections& found) {
  constexpr std::array kStates = {"", "Down", "Initializing", "Armed", "Active"};
  for (const auto& [key, course] : FollowSeries(input)) {
    const auto& [host, part, name] = key;
    if (name == "node_edac_uncorrectable_errors_total" && course.last > 0)
      found.stated.push_back({.ailment = Ailment::kDimmErrors, .host = host, .part = part, .figure = course.last});
    if (!name.starts_with("node_infiniband_") || part.ends_with(':')) continue;
    if (found.ports.empty() || found.ports.back().host != host || found.ports.back().name != part)
      found.ports.push_back({host, part});
    NetworkPort& port = found.ports.back();
    if (name.ends_with("_link_downed_total")) port.new_link_downs = course.growth;
    if (name.ends_with("_symbol_error_total") || name.ends_with("_port_errors_received_total") ||
        name.ends_with("_link_error_recovery_total"))
      port.new_errors += course.growth;
    if (name == "node_infiniband_state_id" && course.last >= 0 && course.last < kStates.size())
      port.state = kStates.at(static_cast<std::size_t>(course.last));
  }
}

}  // namespace

const InspectionFormat kNodeExporter{"node-exporter", "network_ports", IsNodeExporter, ReadNodeExporter};

}  // namespace gputriage::sources
