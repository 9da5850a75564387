#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "collect/collection.h"
#include "io/environment.h"

namespace gputriage::cli {
namespace {

std::string DescribeBundle(const std::string& path, const std::vector<sources::bundle::Item>& items) {
  constexpr std::size_t kGapsShown = 20;
  std::map<std::string, std::vector<std::string>> hosts_by_part;
  std::vector<std::string> gaps;
  for (const sources::bundle::Item& item : items) {
    if (!item.file.empty()) hosts_by_part[item.part].push_back(item.host.empty() ? item.tool : item.host);
    if (item.IsGap()) gaps.push_back(item.DescribeGap());
  }
  std::string text =
      fmt::format("Wrote {}, which holds{}\n", Printable(path), hosts_by_part.empty() ? " no evidence." : ":");
  for (const auto& [part, hosts] : hosts_by_part) text += fmt::format("  {:<20}from {}\n", part, ListSome(hosts));
  if (!gaps.empty()) text += "Not collected:\n";
  for (std::size_t i = 0; i < std::min(gaps.size(), kGapsShown); ++i) text += fmt::format("  {}\n", gaps[i]);
  if (gaps.size() > kGapsShown) text += fmt::format("  and {} more, in its manifest\n", gaps.size() - kGapsShown);
  return text + fmt::format("Next: gputriage diagnose {}\n", Printable(ShellQuote(path)));
}

int RunCollect(const Arguments& arguments) {
  const TimeNs now = io::WallTime();
  collect::Request request{.out = arguments.Text("--out").value_or(""),
                           .node_lists = arguments.Texts("--nodes"),
                           .since = ReadInputFlags(arguments).read.window.since.value_or(now - 7 * kNsPerDay)};
  if (request.since > now) throw UsageError("--since lies in the future.");
  if (const auto limit_s = arguments.PositiveDurationS("--timeout"))
    request.limit_s = static_cast<int>(std::ceil(std::min(*limit_s, kSecondsPerHour)));
  if (const auto parallel = arguments.Integer("--parallel", 1, 64))
    request.parallel = static_cast<std::size_t>(*parallel);
  Print(DescribeBundle(request.out, collect::Collect(request)));
  return 0;
}

}  // namespace

Command CollectCommand() {
  return {
      "collect",
      "Gathers the evidence of this machine and others into one bundle for diagnose.",
      "",
      {"gputriage collect --out site.tar.zst", "gputriage collect --out site.tar.zst --nodes gpu01,gpu02 --since 30d"},
      {{"Collection",
        {{"--out",
          {FlagValue::Kind::kOutputPath, "FILE"},
          "A .tar.zst, .tar.gz or .tar to write, or a folder.",
          Use::kRequired},
         {"--since", takes::Text("WHEN"), "Take logs and jobs from this date (UTC), or this age, on. Default: 7d."},
         {"--nodes", takes::Text("LIST"), "Also visit these nodes through ssh, such as gpu[01-16],dgx3.",
          Use::kRepeatable},
         {"--parallel", takes::Integer(), "How many nodes to visit at once, up to 64. Default: 32."},
         {"--timeout", takes::Duration(),
          "When a tool counts as hung, up to 1h. Logs and schedulers get ten times as long. Default: 60s."}}}},
      RunCollect};
}

}  // namespace gputriage::cli
