#include "sources/job_output/line_prefix.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/time_parser.h"
#include "sources/patterns.h"

namespace gputriage::sources {

std::string_view HostOfLine(std::string_view line) {
  // Slurm's "JOB ... ON NODE" names only the node that printed it, and so is not among these.
  static const Pattern host(
      R"(([\w.-]+):\d+:\d+ \[\d+\] |Node failure on ([\w.-]+)\s*$|srun: error: ([\w.-]+): task|, node ([\w.-]+), device)");
  const Groups named = host.Find(line);
  return std::ranges::max(std::span(named.texts).subspan(1), {}, &std::string_view::size);
}

std::optional<int> RankOfLine(std::string_view line) {
  // torchtitan's launcher puts the local rank, spelt alike, in front of the global one.
  static const Pattern rank(R"((?:\[rank\d+\]:)*\[rank(\d+)\]:)");
  const Groups ranked = rank.Find(line);
  return ranked ? AsGpuIndex(ranked.Whole(1)) : std::nullopt;
}

std::string MaskSecrets(std::string_view text) {
  // After its name, as an option's value, in an address, or by its issuer's prefix.
  static const Pattern secret(
      R"re((?i:(?:token|secret|passw(?:or)?d|passphrase|(?:api|access|account|private|secret)[_ -]?key|signature|)re"
      R"re(credentials?|[?&](?:sig|key))(?:[_-]?(?:id|key|value))?\\?["']?(?: ?[=:] ?| provided: )(?:(?:bearer|basic|token) )?\\?["']?|)re"
      R"re(--[\w-]*(?:token|secret|password|key)(?: +|["'], ["'])|bearer |authorization["']?: ["']?(?:basic|token) |)re"
      R"re(wandb login )([^\s"'&]{4,}))re"
      R"re(|://(?:[^/\s:@]*:)?([^/\s]+)@)re"
      R"re(|\b((?:hf_[A-Za-z\d]{12}|sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|A[KS]IA|AIza|nvapi-|wandb_v1_|eyJ[\w-]{8})[\w.-]{4,}))re");
  std::string masked;
  for (Groups found; (found = secret.Find(text));) {
    const std::string_view value = std::ranges::max(std::span(found.texts).subspan(1), {}, &std::string_view::size);
    const auto start = static_cast<std::size_t>(value.data() - text.data());
    masked.append(text.substr(0, start)).append("***");
    text.remove_prefix(start + value.size());
  }
  return masked.append(text);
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
