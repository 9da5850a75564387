#include "sources/nvidia_smi/bug_report.h"

#include <set>
#include "base/text.h"
#include "io/line_reader.h"
#include "sources/patterns.h"

namespace gputriage::sources {

bool IsBugReport(std::string_view head) { return Contains(head, "Start of NVIDIA bug report log file"); }

BugReport SplitBugReport(io::Input& input) {
  // Each copy of the kernel's lines is a section by itself, so that the copies can be matched.
  static const Pattern kernel_log(R"(^\s*((?:/var/log/\S+|journalctl -b -\d+|dmesg)):\s*$)");
  static const Pattern command(R"(^(?:\S*/)?(nvidia-smi|ibstat)(.*))");
  static const Pattern uname(R"(^uname: \S+ (\S+))");
  // The header's date is in the user's language, and nvidia-smi's is not.
  static const Pattern date(R"(^(?:Date|Timestamp) *: (.*))");
  BugReport report;
  bool is_kept = false;
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    if (const Groups name = report.host.empty() ? uname.Find(line) : Groups()) report.host = name[1];
    if (const auto time = report.written ? std::nullopt : ParseTime(Trim(date.Find(line)[1])))
      report.written = time->ns;
    if (const Groups log = kernel_log.Find(line)) {
      is_kept = true;
      report.sections.push_back({std::string(log[1].substr(log[1].rfind('/') + 1)), "", true});
    } else if (const Groups tool = command.Find(line)) {
      const std::string_view flags = Trim(tool[2]);
      is_kept = flags == "--query" || flags == "-q" || flags == "nvlink --status" || tool[1] == "ibstat";
      if (is_kept) report.sections.push_back({std::string(tool[1]).append(tool[2])});
    } else if (line.starts_with("____________________")) {
      is_kept = false;
    } else if (is_kept) {
      report.sections.back().text.append(line).push_back('\n');
    }
  }
  std::set<std::string> texts = {""};
  std::erase_if(report.sections,
                [&](const BugReport::Section& section) { return !texts.emplace(Trim(section.text)).second; });
  return report;
}

}  // namespace gputriage::sources
