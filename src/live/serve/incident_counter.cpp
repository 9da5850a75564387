#include "live/serve/incident_counter.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/table.h"

namespace gputriage::live {
namespace {

constexpr TimeNs kSettleNs = 5 * kNsPerSecond;  // for an incident's later errors, which may change its cause

std::string CodeLabel(faults::Code code) {
  if (code.family == faults::Code::Family::kOffBus) return "off_bus";
  if (code.family == faults::Code::Family::kSignature) return io::NormalizeName(code.Label());
  return fmt::format("{}{}", code.family == faults::Code::Family::kSxid ? "sxid_" : "", code.number);
}

}  // namespace

const IncidentCounts& IncidentCounter::Count(const std::vector<faults::Incident>& incidents, const KernelLog& log,
                                             TimeNs now) {
  for (const faults::Incident& incident : incidents) {
    // By its cause's time, or a hardware error would go uncounted when it joins a program's storm.
    if (incident.cause.first <= counted_until_ || incident.cause.first > now - kSettleNs) continue;
    const std::optional<int> gpu = log.devices[incident.cause.device].identity.index;
    ++counts_[{std::string(Name(incident.origin)), CodeLabel(incident.cause.code), gpu ? std::to_string(*gpu) : ""}];
  }
  counted_until_ = std::max(counted_until_, now - kSettleNs);
  return counts_;
}

}  // namespace gputriage::live
