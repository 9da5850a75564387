#include "base/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include <exception>
#include <memory>
#include <vector>

namespace gputriage {

void LimitThreads(std::size_t threads) {
  static std::unique_ptr<tbb::global_control> limit;
  limit.reset();
  limit = std::make_unique<tbb::global_control>(tbb::global_control::max_allowed_parallelism, threads);
}

std::size_t ThreadCount() { return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism); }

void ParallelFor(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::vector<std::exception_ptr> failures(count);
  tbb::parallel_for(std::size_t{0}, count, [&](std::size_t index) {
    try {
      // Without isolation a thread that waits inside one item starts others, and their memory piles up.
      tbb::this_task_arena::isolate([&] { body(index); });
    } catch (...) {
      failures[index] = std::current_exception();
    }
  });
  for (const auto& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void OrderedPipeline(std::size_t slots, const std::function<bool(std::size_t)>& fill,
                     const std::function<void(std::size_t)>& work, const std::function<void(std::size_t)>& drain) {
  std::size_t items = 0;
  const auto first = [&](tbb::flow_control& flow) {
    const std::size_t slot = items++ % slots;
    if (!fill(slot)) flow.stop();
    return slot;
  };
  const auto second = [&](std::size_t slot) {
    work(slot);
    return slot;
  };
  tbb::parallel_pipeline(slots, tbb::make_filter<void, std::size_t>(tbb::filter_mode::serial_in_order, first) &
                                    tbb::make_filter<std::size_t, std::size_t>(tbb::filter_mode::parallel, second) &
                                    tbb::make_filter<std::size_t, void>(tbb::filter_mode::serial_in_order, drain));
}

}  // namespace gputriage
