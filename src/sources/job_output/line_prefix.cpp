#include "sources/job_output/line_prefix.h"

#include <string>

#include "base/text.h"
#include "sources/patterns.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kMostQuotedBytes = 2000;

std::string WithoutSecrets(std::string_view text) {
  static const Pattern secret(
      R"re((?i:(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|signature|credential)\w*["']? ?[=:] ?["']?|bearer |://[^/\s:@]+:)([^\s"'&,@]{6,}))re"
      R"re(|\b((?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|eyJ)[\w.-]{12,}))re");
  std::string masked;
  for (Groups found; (found = secret.Find(text));) {
    const std::string_view value = found[1].empty() ? found[2] : found[1];
    const auto start = static_cast<std::size_t>(value.data() - text.data());
    masked.append(text.substr(0, start)).append("***");
    text.remove_prefix(start + value.size());
  }
  return masked.append(text);
}

}  // namespace

OutputLine DescribeLine(std::string_view line, std::uint64_t number) {
  static const Pattern rank(R"(\[rank(\d+)\]:)");
  // Slurm's "JOB ... ON NODE" names only the node that printed it, and so is not among these.
  static const Pattern host(R"(([\w.-]+):\d+:\d+ \[\d+\] |Node failure on ([\w.-]+)$|srun: error: ([\w.-]+): task)");
  line = Trim(line.substr(0, kMostQuotedBytes));
  const Groups named = host.Find(line);
  const Groups ranked = rank.Find(line);
  return {number, WithoutSecrets(line), std::string(named[1]).append(named[2]).append(named[3]),
          ranked ? AsGpuIndex(ranked.Whole(1)) : std::nullopt};
}

}  // namespace gputriage::sources
