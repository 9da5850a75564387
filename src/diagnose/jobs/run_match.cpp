#include "diagnose/jobs/run_match.h"

#include <algorithm>

#include "base/text.h"

namespace gputriage::diagnose {
namespace {

using stragglers::JobAnalysis;

// sacct prints local time, so without --timezone its dates may be hours from a trace's.
constexpr TimeNs kZoneSlackNs = 14 * kNsPerHour;

// "_2", but not a date such as "_20260301" or "_2026-03-01".
bool IsTaskSuffix(std::string_view text) {
  constexpr std::size_t kMostDigits = 7;  // Slurm's highest array index is 4,000,000
  if (!text.starts_with('_')) return false;
  const std::size_t digits = std::min(text.find_first_not_of("0123456789", 1), text.size()) - 1;
  return digits > 0 && digits <= kMostDigits && !(digits == 4 && text.substr(1 + digits).starts_with('-'));
}

// "job-4109" and "job4109" hold 4109; "gpt4109", "job-41090" and the array task "4109_2" do not.
bool HoldsId(std::string_view name, std::string_view id) {
  const auto is_part_of_word = [](char c) { return IsDigit(c) || IsLetter(c); };
  for (std::size_t at = name.find(id); at != std::string_view::npos && !id.empty(); at = name.find(id, at + 1)) {
    const std::string before = ToLower(name.substr(0, at));
    const std::string_view after = name.substr(at + id.size());
    const bool starts =
        before.empty() || !is_part_of_word(before.back()) || before.ends_with("job") || before.ends_with("slurm");
    if (starts && !IsTaskSuffix(after) && (after.empty() || !is_part_of_word(after[0]))) return true;
  }
  return false;
}

std::string_view HostOf(const JobAnalysis& traced) {
  return traced.workers.empty() ? std::string_view() : traced.workers.front().host;
}

bool RanThen(const JobAnalysis& traced, const Allocation& job, TimeNs slack_ns = 0) {
  return traced.start && job.start && *job.start - slack_ns <= *traced.start &&
         (!job.end || *job.end + slack_ns >= *traced.start);
}

// A number in a name can be chance, so the trace's host and dates, where it has them, must agree.
bool IsNamed(const JobAnalysis& traced, const Allocation& job, const JobTable& table) {
  return HoldsId(traced.name, job.id) &&
         (HostOf(traced).empty() || job.nodes.empty() || RanOn(job, table, HostOf(traced))) &&
         (!traced.start || !job.start || RanThen(traced, job, kZoneSlackNs));
}

bool Coincides(const JobAnalysis& traced, const Allocation& job, const JobTable& table) {
  return RanThen(traced, job) && job.gpus != 0 && RanOn(job, table, HostOf(traced));
}

}  // namespace

bool RanOn(const Allocation& job, const JobTable& table, std::string_view host) {
  return std::ranges::any_of(job.nodes, [&](std::uint32_t node) { return SameHost(table.hosts[node], host); });
}

const Allocation* FindRun(const JobAnalysis& traced, const JobTable& table) {
  const Allocation* named = nullptr;
  std::vector<const Allocation*> coinciding;
  for (const Allocation& job : table.jobs) {
    if (IsNamed(traced, job, table)) {
      if (RanThen(traced, job)) return &job;
      named = &job;  // a requeued job's last run
    }
    if (Coincides(traced, job, table)) coinciding.push_back(&job);
  }
  if (named != nullptr) return named;
  return coinciding.size() == 1 ? coinciding.front() : nullptr;
}

bool IsTraceOf(const JobAnalysis& traced, const Allocation& job, const JobTable& table) {
  return (IsNamed(traced, job, table) || Coincides(traced, job, table)) && FindRun(traced, table) == &job;
}

}  // namespace gputriage::diagnose
