#include <fmt/core.h>

#include <cmath>
#include <string>

#include "base/text.h"
#include "report/findings/symptom_words.h"

namespace gputriage::report {
namespace {

std::string Gpus(double gpus) { return gpus == 1 ? "1 GPU" : fmt::format("{:g} GPUs", std::round(gpus * 100) / 100); }

std::string WhoseJob(const Finding& finding, const Waste& waste) {
  const bool is_pod = finding.scheduler == Scheduler::kKubernetes;
  if (waste.job.empty()) return "A process on " + finding.host;
  if (waste.jobs > 1)
    return fmt::format("{} of {}", Count(waste.jobs, is_pod ? "pod" : "job"), finding.owner.value_or("unknown owners"));
  return is_pod ? "Pod " + waste.job : fmt::format("Job {}{}", waste.job, finding.owner ? " of " + *finding.owner : "");
}

std::string WhatManyDid(const Finding& finding, const Waste& waste) {
  if (finding.kind == Kind::kHungJob && waste.wasted_gpus == 0) return "may have hung before doing any work";
  if (finding.kind == Kind::kHungJob) return "hung while they held their GPUs";
  if (finding.kind == Kind::kIdleJob) return "held GPUs and left them idle";
  return finding.kind == Kind::kUnusedGpus ? "used only some of the GPUs that they asked for"
                                           : "kept their GPUs waiting for most of the time";
}

FindingWords TellHang(const std::string& who, const Waste& waste, bool goes_on) {
  const std::string length = FormatDuration(waste.duration_s);
  const bool has_worked = waste.working_power_w > 0;
  const std::string showed =
      fmt::format("It showed {:.0f}% utilisation at a flat {:.0f} W a GPU, {}.", waste.mean_util_pct, waste.power_w,
                  has_worked ? fmt::format("where it had worked at {:.0f} W", waste.working_power_w)
                             : "which is near idle, and was never seen at work");
  if (waste.wasted_gpus == 0) {
    return {fmt::format("{} may have hung for {} before doing any work.", who, length),
            {showed, "Very light work looks the same, so its hours count as unobserved, and none as lost."}};
  }
  return {fmt::format("{} {} on {} for {}{}.", who, goes_on ? "has hung" : "hung", Gpus(waste.wasted_gpus), length,
                      goes_on ? ", and still does" : ""),
          {showed + " A kernel that waits for another rank spins like that.",
           waste.by_activity_counters
               ? "The tensor cores and the memory were doing nothing."
               : "The log has no activity counters to confirm it, so look at the job's output before you cancel it."}};
}

}  // namespace

FindingWords Tell(const Finding& finding, const Waste& waste) {
  const std::string who = WhoseJob(finding, waste);
  if (waste.jobs > 1) return {fmt::format("{} {}.", who, WhatManyDid(finding, waste))};
  const std::string length = FormatDuration(waste.duration_s);
  const bool goes_on = waste.still_runs && !finding.resolution;
  if (finding.kind == Kind::kHungJob) return TellHang(who, waste, goes_on);
  if (finding.kind == Kind::kIdleJob)
    return {fmt::format("{} {} {} idle for {}.", who, goes_on ? "has held" : "held", Gpus(waste.wasted_gpus), length)};
  if (finding.kind == Kind::kUnusedGpus) {
    return {fmt::format("{} {} {:g} of its {} unused for {}.", who, goes_on ? "has left" : "left", waste.wasted_gpus,
                        Gpus(waste.held_gpus), length),
            {fmt::format("It needs {}.", Gpus(waste.held_gpus - waste.wasted_gpus))}};
  }
  return {fmt::format("{} {} its {} only {:.0f}% utilised for {}.", who, goes_on ? "has kept" : "kept",
                      Gpus(waste.held_gpus), waste.mean_util_pct, length),
          {"Its utilisation was low and ragged throughout, as it is when GPUs wait for their input.",
           "How much faster it could run is unknown, so no hours are counted as lost."}};
}

FindingWords Tell(const Finding& finding, const ForgottenDrain& drain) {
  return {fmt::format("{} {} out of service for {}{}, with no fault or repair in sight.", finding.host,
                      finding.resolution ? "was" : "has been", FormatDuration(drain.duration_s),
                      finding.resolution ? "" : " and still is"),
          {drain.reason.empty() ? "No reason was given." : "The reason given is " + Quoted(drain.reason) + "."}};
}

}  // namespace gputriage::report
