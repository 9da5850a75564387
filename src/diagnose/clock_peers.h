#pragma once

#include <vector>

#include "diagnose/gpu_facts.h"

namespace gputriage::diagnose {

// Healthy GPUs of one model differ by a few percent at their power cap.
inline constexpr double kLeastClockDeficit = 0.08;

// Both fill GpuFacts::clock. A peer is a busy GPU of the same model that draws at least as much power: at a higher
// clock it shows that neither power nor load explains the lower one.

// Moment by moment, against the other GPUs of the host.
void CompareClocksOnNode(std::vector<GpuFacts>& host);
// Over the whole log, against all hosts, for GPUs that their own host does not show to be slow.
void CompareClocksAcrossFleet(FleetFacts& fleet);

// Long enough, and often enough, not to be a change of phase or of job.
bool IsLastingDeficit(const ClockComparison& comparison);
bool IsLongEnoughToJudge(const Stretch& stretch);
bool HasLowerLimit(const GpuFacts& gpu, std::optional<double> peer_limit_w);

}  // namespace gputriage::diagnose
