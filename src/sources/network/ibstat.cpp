#include <map>
#include <string>
#include <string_view>

#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "sources/inspection.h"
#include "sources/patterns.h"

namespace gputriage::sources {
namespace {

bool IsIbstat(std::string_view head, const io::ReadOptions& /*options*/) {
  return Contains(head, "CA '") && Contains(head, "Physical state:");
}

void ReadIbstat(io::Input& input, Inspections& found) {
  // pdsh and clush put the host before each line.
  static const Pattern field(R"(^(?:([\w.-]+): )?\s*(CA|CA type|Port \d+|State|Rate|Link layer):? *'?([^']*))");
  std::map<std::string, NetworkPort> open;  // by host
  std::map<std::string, std::string> adapters;
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    const Groups row = field.Find(line);
    const std::string host(row[1]);
    const std::string value(Trim(row[3]));
    NetworkPort& port = open[host];
    if (row[2] == "CA" && value.starts_with("type: ")) {
      port.type = value.substr(6);
    } else if (row[2] == "CA") {
      adapters[host] = value;
    }
    if (row[2].starts_with("Port "))
      port = {host, adapters[host] + ":" + std::string(row[2].substr(5)), "", 0, port.type};
    if (row[2] == "State") port.state = value;
    if (row[2] == "Rate") port.rate_gbit_per_s = io::ParseQuantity(value).value_or(io::Quantity()).value;
    if (row[2] != "Link layer") continue;
    found.ports.push_back(port);
    found.ports.back().type += " " + value;
    input.CountRecords();
  }
}

}  // namespace

const InspectionFormat kIbstat{"ibstat", "network_ports", IsIbstat, ReadIbstat};

}  // namespace gputriage::sources
