#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/finding.h"
#include "diagnose/gpu_facts.h"

namespace gputriage::diagnose {

// A finding about a GPU, whose message is its place followed by `predicate`.
Finding FindingOn(const GpuFacts& gpu, std::string_view kind, Severity severity, std::string_view predicate);
// Only where the track's times are dates.
void SetSeen(Finding& finding, const telemetry::Track& track, TimeNs first, TimeNs last);
// From the first to the last of the GPU's spans that `shows` the problem.
void SetSeenWhere(Finding& finding, const GpuFacts& gpu, const std::function<bool(const telemetry::Bucket&)>& shows);
// Only where the track has a clock. It takes work to be proportional to the SM clock, and says so.
void SetClockLoss(Finding& finding, const telemetry::Track& track, double lost_s);

// Widens the times of a finding that stands for several, and adds the part's loss.
void AddTimesAndLoss(Finding& whole, const Finding& part);

// "12 min", or "720 readings" where the log has no clock.
std::string HowLong(const telemetry::Track& track, double duration_s);
std::string Percent(double share);

// A check that passed for `examined` of `total` GPUs or hosts, and says what it needs for the rest.
Check Covered(std::string_view name, std::size_t examined, std::size_t total, std::string_view noun,
              std::string_view needs);

// Lines to append to an action.
std::string DrainLine(std::string_view host, std::string_view reason);
std::string QueryLine(const GpuIdentity& gpu, std::string_view sections);  // nvidia-smi -q, to run on the host

}  // namespace gputriage::diagnose
