#pragma once

#include "stragglers/profiler/model.h"

namespace gputriage::stragglers::profiler {

// A worker's own figures take replays of the whole job, so in a larger job only the likeliest get them.
inline constexpr std::size_t kMostExactWorkers = 64;

// Fills the slowdowns of the job and of its steps, workers and parts.
void MeasureSlowdowns(const Model& model, JobAnalysis& analysis);

// Sets M_S. Gives the speed-up from giving every stage the same GPU time, if the last stage is most of the loss.
std::optional<double> MeasureLastStage(const Model& model, JobAnalysis& analysis);

FixResult ReplayFix(const Model& model, const std::vector<Worker>& workers, const FixRequest& request);

void DrawTimelines(const Model& model, const std::vector<Worker>& workers,
                   const std::function<void(const TimelineEvent&)>& draw);

// The workers that spend most beyond their ideal on these kinds of work, worst first, up to kMostExactWorkers.
std::vector<std::size_t> LikeliestWorkers(const Model& model, std::initializer_list<Kind> kinds);

}  // namespace gputriage::stragglers::profiler
