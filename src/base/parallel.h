#pragma once

#include <cstddef>
#include <functional>

namespace gputriage {

// Applies to the whole process from now on.
void LimitThreads(std::size_t threads);
std::size_t ThreadCount();

// Calls body(0) to body(count - 1) in any order. If several throw, the lowest index's exception is the one passed on.
void ParallelFor(std::size_t count, const std::function<void(std::size_t)>& body);

// Each item goes through fill (one at a time; false ends the input), work (in parallel) and drain (one at a time, in
// input order). The stages are given a slot number below `slots`, which no other item in flight has.
void OrderedPipeline(std::size_t slots, const std::function<bool(std::size_t)>& fill,
                     const std::function<void(std::size_t)>& work, const std::function<void(std::size_t)>& drain);

}  // namespace gputriage
