#include "model/finding.h"

#include <array>
#include <tuple>

#include "base/text.h"

namespace gputriage {
namespace {

// Kinds of one family are one problem at different stages, or seen through different evidence.
struct KindNames {
  std::string_view name;
  std::string_view family;
};

// In the order of Kind.
constexpr auto kKindNames = std::to_array<KindNames>({
    {"thermal_throttle", "slowdown"},
    {"hardware_throttle", "slowdown"},
    {"clock_deficit", "slowdown"},
    {"low_thermal_margin", "slowdown"},
    {"hot_gpu", "slowdown"},
    {"thermal_creep", "slowdown"},
    {"hot_node", "slowdown"},
    {"hot_rack", "rack"},
    {"slow_worker", "job"},
    {"slow_job", "job"},
    {"hung_collective", "job"},
    {"gpu_fault", "fault"},
    {"repeat_offender", "fault"},
    {"missing_gpu", "fault"},
    {"frozen_sensor", "sensor"},
    {"log_gap", "gap"},
    {"burn_failed", "burn_failed"},
    {"driver_not_answering", "driver"},
    {"link_fault", "link"},
    {"network_fault", "network"},
    {"host_fault", "host"},
    {"driver_fault", "driver"},
    {"diagnostic_failed", "diagnostic"},
    {"job_failed", "program"},
    {"hung_job", "waste"},
    {"idle_job", "waste"},
    {"unused_gpus", "waste"},
    {"starved_job", "waste"},
    {"forgotten_drain", "drain"},
});

template <typename Enum, std::size_t Size>
std::string_view NameIn(const std::array<const char*, Size>& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

}  // namespace

std::optional<Interval> Finding::Seen() const {
  return first_seen && last_seen ? std::optional(Interval{*first_seen, *last_seen}) : std::nullopt;
}

void Finding::SetSeen(const Interval& when) {
  first_seen = when.from;
  last_seen = when.until;
}

void Finding::Resolve(Resolution how) {
  resolution = how;
  severity = std::min(severity, Severity::kWarning);
  remedy = Remedy::kNothingNow;
  gpus_at_stake = 0;
}

void Finding::Absorb(Finding part) {
  if (!part.claims.empty()) basis = claims.empty() && !gpu_hours_lost ? part.basis : std::max(basis, part.basis);
  std::ranges::move(std::exchange(part.claims, {}), std::back_inserter(claims));
  if (part.gpu_hours_lost) gpu_hours_lost = gpu_hours_lost.value_or(0) + *part.gpu_hours_lost;
  for (const std::string& id : part.job_ids) {
    if (std::ranges::find(job_ids, id) == job_ids.end()) job_ids.push_back(id);
  }
  gpus_at_stake += part.gpus_at_stake;
  others_wait = others_wait || part.others_wait;
  parts.push_back(std::move(part));
}

std::string Finding::Id() const {
  if (const auto* stored = std::get_if<StoredWords>(&symptom); stored != nullptr && !stored->id.empty())
    return stored->id;
  const std::string suffix = namesakes > 0 ? "/" + std::to_string(namesakes + 1) : "";
  // A slow worker is the problem of the GPU that explains it.
  if (kind == Kind::kSlowWorker && !parts.empty()) return parts.front().Id() + suffix;
  std::string id(kKindNames.at(static_cast<std::size_t>(kind)).family);
  const std::string index = gpu.index ? std::to_string(*gpu.index) : "";
  std::vector<std::string> place = {ToLower(host), gpu.pci.empty() ? index : gpu.pci};
  if (!gpu.uuid.empty() || !gpu.serial.empty()) place = {gpu.uuid.empty() ? gpu.serial : gpu.uuid};
  if (std::holds_alternative<SlowJob>(symptom) || std::holds_alternative<Waste>(symptom)) place.clear();
  // Recordings store this id.
  if (kind == Kind::kBurnFailed)
    place = {ShortHostName(host), gpu.index ? index : gpu.pci.empty() ? gpu.uuid : gpu.pci};
  place.push_back(subject);
  for (const std::string& part : place) {
    if (!part.empty()) id += "/" + part;
  }
  return id + suffix;
}

std::string_view Name(Severity severity) { return NameIn(std::array{"info", "warning", "critical"}, severity); }
std::string_view Name(Basis basis) { return NameIn(std::array{"measured", "extrapolated", "upper_bound"}, basis); }
std::string_view Name(State state) { return NameIn(std::array{"active", "resolved", "silenced"}, state); }
std::string_view Name(Change change) { return NameIn(std::array{"new", "continuing", "returned", "ended"}, change); }
std::string_view Name(Kind kind) { return kKindNames.at(static_cast<std::size_t>(kind)).name; }
std::string_view Name(CheckStatus status) { return NameIn(std::array{"passed", "found", "not_checked"}, status); }

std::string_view Name(Cause cause) {
  return NameIn(std::array{"", "unknown", "heat", "power_cap", "clock", "hardware", "host", "workload", "network",
                           "software", "program", "scheduler"},
                cause);
}

std::string_view Name(LedgerLine line) {
  return NameIn(std::array{"down", "unallocated", "hung", "idle", "lost", "slowed", "working", "unobserved"}, line);
}

void RankFindings(std::vector<Finding>& findings) {
  struct Place {
    std::string text;
    bool operator<(const Place& other) const { return NaturalLess(other.text, text); }
  };
  SortFindings(findings, [](const Finding& finding) {
    return std::tuple(finding.NeedsAction(), finding.severity, finding.gpu_hours_lost.value_or(0),
                      finding.kwh_lost.value_or(0), -finding.margin_c.value_or(1e3),
                      Place{finding.host + " " + finding.gpu.Label() + " " + finding.Id()});
  });
}

}  // namespace gputriage
