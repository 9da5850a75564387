#pragma once

#include <cstddef>

#include "telemetry/digest.h"

namespace gputriage::telemetry {

inline constexpr std::size_t kFewestSpans = 4;  // where nothing will be drawn

// The most spans that a track keeps when this many hosts, or files, are read together.
std::size_t MaxSpans(std::size_t sources);

void MergeBucket(Bucket& bucket, const Bucket& other);
void MergeSpan(Span& span, const Span& later);

// Joins the spans that share a key under the track's span_shift.
void JoinSpans(Track& track);
// Raises span_shift until at most `max_spans` remain.
void Coarsen(Track& track, std::size_t max_spans);

// Keeps the pause if it is among the track's longest.
void NotePause(Track& track, Interval pause);

}  // namespace gputriage::telemetry
