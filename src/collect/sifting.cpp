#include "collect/sifting.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <functional>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "collect/documents.h"
#include "sources/bundle/manifest.h"

namespace gputriage::collect {
namespace {

// Changes a line in place, and says whether to keep it.
using LineRule = std::function<bool(std::string&)>;

// Boot parameters may hold a password, and audit records a command's arguments.
bool SiftKernelLine(std::string& line) {
  for (const std::string_view start : {"ommand line: ", "command line parameters ", " audit: "}) {
    if (const std::size_t at = line.find(start); at != std::string::npos)
      line.replace(at + start.size(), std::string::npos, "(left out)");
  }
  return true;
}

// The command, the folders and the comments all come after MinCPUsNode, and may run over several lines.
bool SiftJobLine(std::string& line) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"UserId", "GroupId", "Account", "JobState", "Restarts", "ExitCode", "RunTime", "SubmitTime", "StartTime",
       "EndTime", "Partition", "NodeList", "NumNodes", "TRES", "AllocTRES", "Nodes", "GRES", "GRES_IDX"});
  if (!line.starts_with("JobId=")) return false;
  const std::size_t end = line.find(" MinCPUsNode=");
  const std::size_t user = line.rfind(" UserId=", end);
  if (end == std::string::npos || user == std::string::npos) {
    line.resize(std::min(line.size(), line.find_first_not_of("0123456789", 6)));  // the reader reports it as cut short
    return true;
  }
  std::string kept = line.substr(0, user);
  for (const std::string_view word : SplitWords(std::string_view(line).substr(user, end - user))) {
    if (std::ranges::count(kKeys, word.substr(0, word.find('='))) > 0) kept.append(" ").append(word);
  }
  line = std::move(kept);
  return true;
}

// From "/sys/class/infiniband/mlx5_0/ports/1/counters/link_downed:3" to node_exporter's spelling.
bool RespellPortCounter(std::string& line) {
  const std::vector<std::string_view> path = Split(line, '/');
  if (path.size() != 9) return false;
  const std::vector<std::string_view> counter = Split(path[8], ':');
  if (counter.size() != 2 || !AllDigits(counter[1])) return false;
  line =
      fmt::format(R"(node_infiniband_{}_total{{device="{}",port="{}"}} {})",
                  counter[0] == "port_rcv_errors" ? "port_errors_received" : counter[0], path[4], path[6], counter[1]);
  return true;
}

LineRule RuleFor(std::string_view part) {
  if (part == sources::bundle::kKernelLogPart) return SiftKernelLine;
  if (part == "scontrol.txt") return SiftJobLine;
  if (part == "port-counters.prom") return RespellPortCounter;
  if (part != "gpus.xml") return [](std::string&) { return true; };
  // A process may set its name to its whole command line.
  return [is_inside = false](std::string& line) mutable {
    const bool is_process = is_inside || Contains(line, "<process_info>");
    is_inside = is_process && !Contains(line, "</process_info>");
    return !is_process;
  };
}

bool IsRecord(std::string_view part, std::string_view line, std::size_t lines_before) {
  if (part == "sacct.txt" || part == "events.txt") return lines_before > 0;
  return !part.starts_with("nvlink") || Contains(line, "Link ") || Contains(line, "all links");
}

}  // namespace

std::unique_ptr<io::TemporaryFile> Sift(std::string_view part, const io::TemporaryFile& output) {
  constexpr std::size_t kBufferBytes = std::size_t{256} << 10;
  auto kept = std::make_unique<io::TemporaryFile>();
  if (part == "kubernetes.json") return SiftKubernetes(output.Path(), *kept) > 0 ? std::move(kept) : nullptr;
  const LineRule rule = RuleFor(part);
  std::ifstream lines;
  lines.exceptions(std::ios::badbit);
  lines.open(output.Path());
  if (!lines) throw SystemError("Cannot read a temporary file back.");
  std::string buffer;
  std::size_t count = 0;
  bool has_record = false;
  for (std::string line; std::getline(lines, line);) {
    if (Trim(line).empty() || !rule(line)) continue;
    has_record = has_record || IsRecord(part, line, count++);
    buffer.append(line) += '\n';
    if (buffer.size() > kBufferBytes) kept->Append(std::exchange(buffer, {}));
  }
  kept->Append(buffer);
  return has_record ? std::move(kept) : nullptr;
}

}  // namespace gputriage::collect
