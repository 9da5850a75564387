#include "faults/analysis/study.h"

#include <array>
#include <functional>

#include "base/parallel.h"

namespace gputriage::faults {

FaultStudy StudyFaults(const FaultRecords& records, const FaultOptions& options, bool clocks_disagree,
                       const HolderLookup& held) {
  FaultStudy study{.observation = Observe(records, options), .clocks_disagree = clocks_disagree};
  const std::vector<GpuError> errors = Coalesce(records.log, options.coalesce_s);
  for (const GpuError& error : errors) {
    study.has_timeless_messages |= error.clock == LogClock::kNone;
    study.undated_errors += study.observation.Counts(error) ? 0 : 1;
  }
  study.incidents = FindIncidents(errors, records.log);
  const std::array<std::function<void()>, 8> parts = {
      [&] { study.rates = CountFleet(errors, study.incidents, study.observation); },
      [&] { study.months = CountByMonth(errors, study.incidents, study.observation, records, options); },
      [&] { study.groups = CountByGroup(errors, study.incidents, study.observation, records, options); },
      [&] { study.propagation = TracePropagation(errors, options.coalesce_s); },
      [&] { study.memory = FollowMemoryRecovery(study.incidents); },
      [&] { study.faulty_devices = FindFaultyDevices(study.incidents, records.log, study.observation); },
      [&] { study.jobs = CountJobs(errors, records, options.window); },
      [&] { study.killed_jobs = BlameJobs(study.incidents, records, options, held); },
  };
  ParallelFor(parts.size(), [&](std::size_t i) { parts[i](); });
  if (clocks_disagree) {
    study.killed_jobs.clear();
    study.jobs.by_code.clear();
    study.jobs.undisturbed = study.jobs.undisturbed_failed = 0;
  }
  return study;
}

}  // namespace gputriage::faults
