#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "io/line_reader.h"
#include "sources/inspection.h"
#include "sources/patterns.h"
#include "sources/slurm/host_list.h"

// `sinfo -R`, also with -l.
namespace gputriage::sources {
namespace {

bool IsSinfoReasons(std::string_view head, const io::ReadOptions& /*options*/) {
  static const Pattern header(R"((?m)^\s*REASON +USER +TIMESTAMP +(STATE +)?NODELIST)");
  return Contains(head, "REASON") && header.Find(head);
}

void ReadSinfoReasons(io::Input& input, Inspections& found) {
  static const Pattern row(R"(^\s*(.*?) +\S+ +(\d{4}-\d\d-\d\dT[\d:]+|Unknown) +(?:\S+ +)?(\S+)\s*$)");
  static const Pattern planned(R"((?i)maint|upgrad|reboot (asap|requested|issued)|powered down|future|decommission)");
  bool has_header = false;
  std::vector<std::string> hosts;
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    const Groups cells = row.Find(line);
    if (IsSinfoReasons(line, {})) {
      has_header = true;
    } else if (cells && ReadHostList(input, lines.LineNumber(), cells[3], hosts)) {
      for (const std::string& host : hosts) {
        found.stated.push_back(
            {.ailment = planned.Find(cells[1]) ? Ailment::kPlannedOutOfService : Ailment::kOutOfService,
             .host = host,
             .part = std::string(cells[2] == "Unknown" ? "an unknown time" : cells[2]),
             .quote = std::string(cells[1])});
      }
    } else {
      if (has_header && !Trim(line).empty() && !Trim(line).ends_with('$'))
        input.Skip("not a row of sinfo -R", lines.LineNumber(), line);
      continue;
    }
    input.CountRecords();
  }
}

}  // namespace

const InspectionFormat kSinfoReasons{"sinfo-reasons", "nodes_in_service", IsSinfoReasons, ReadSinfoReasons};

}  // namespace gputriage::sources
