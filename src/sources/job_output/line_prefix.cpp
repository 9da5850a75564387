#include "sources/job_output/line_prefix.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "base/time_parser.h"
#include "sources/patterns.h"

namespace gputriage::sources {

std::string_view HostOfLine(std::string_view line) {
  // Slurm's "JOB ... ON NODE" names only the node that printed it, and so is not among these.
  static const Pattern host(
      R"(([\w.-]+):\d+:\d+ \[\d+\] |Node failure on ([\w.-]+)$|srun: error: ([\w.-]+): task|, node ([\w.-]+), device)");
  const Groups named = host.Find(line);
  return std::ranges::max(std::span(named.texts).subspan(1), {}, &std::string_view::size);
}

std::optional<int> RankOfLine(std::string_view line) {
  // torchtitan's launcher puts the local rank, spelt alike, in front of the global one.
  static const Pattern rank(R"((?:\[rank\d+\]:)*\[rank(\d+)\]:)");
  const Groups ranked = rank.Find(line);
  return ranked ? AsGpuIndex(ranked.Whole(1)) : std::nullopt;
}

std::string QuotableText(std::string_view line) {
  constexpr std::size_t kMostQuotedBytes = 2000;
  std::string_view text = Trim(line);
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
  return masked.append(text).substr(0, kMostQuotedBytes);
}

std::optional<TimeNs> LineClock::TimeOf(std::string_view line) {
  static const Pattern stamp(R"((\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)(?:[.,](\d{1,9}))?(Z|[+-]\d\d:\d\d)?)"
                             R"(|\b[IWEF](\d\d?)(\d\d) (\d\d:\d\d:\d\d)\.)");
  const Groups found = stamp.Find(line);
  if (!found) return std::nullopt;
  std::optional<ParsedTime> parsed;
  if (!found[1].empty()) {
    parsed = ParseTime(fmt::format("{}.{:0<3}{}", found[1], found[2], found[3]));
  } else {
    const TimeNs latest = span_ ? span_->until + 180 * kNsPerDay : written_ + kNsPerDay;
    const int year = std::stoi(FormatIsoTime(latest));
    for (int back = 0; back < 2 && (!parsed || parsed->ns > latest); ++back)
      parsed = ParseTime(fmt::format("{}-{:0>2}-{} {}", year - back, found[4], found[5], found[6]));
  }
  if (!parsed) return std::nullopt;
  lacks_zone_ = lacks_zone_ || (parsed->is_local && !zone_);
  const TimeNs time = parsed->is_local && zone_ ? zone_->ToUtc(parsed->ns) : parsed->ns;
  span_ = span_.value_or(Interval{time, time}).Spanning({time, time});
  return time;
}

}  // namespace gputriage::sources
