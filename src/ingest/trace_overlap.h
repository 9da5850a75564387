#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "energy/serving/traces/trace_files.h"

namespace gputriage::ingest {

// Makes one trace of exports of the same traffic that overlap, which shows in a long run of the same requests at the
// same intervals. Returns how many requests were in two of them.
std::size_t JoinOverlappingTraces(std::vector<serving::TraceFile>& traces);

// How many requests repeat the one before, within long stretches in which every request comes twice.
std::size_t CountDoubledRequests(std::span<const serving::Request> requests);

}  // namespace gputriage::ingest
