#include <algorithm>
#include <utility>
#include <vector>

#include "diagnose/gpus/gpu_rule.h"

namespace gputriage::diagnose {

Examination ExamineMargin(GpuFacts& gpu) {
  constexpr double kLastingShare = 0.05;
  constexpr double kLongS = 1500;
  const telemetry::Series& temp = gpu[Metric::kTempC];
  if (temp.Empty() || !gpu.survey.slowdown) return {};
  const SlowdownPoint& point = *gpu.survey.slowdown;
  const double logged_s = temp.intervals.empty() ? static_cast<double>(temp.count) : temp.Covered().duration_s;
  Examination examination{temp.count >= kLeastJudgedReadings && logged_s >= kLeastJudgedS};
  const std::vector<ledger::Episode>& episodes = gpu.survey.near_slowdown;
  const double least_margin_c = gpu[Metric::kTempMarginC].Min().value_or(point.temp_c - temp.max);
  if (episodes.empty() || least_margin_c > kThinMarginC) return examination;

  const ledger::Episode sum = SumOf(episodes);
  // A threshold that fits no particular model must be reached, not only approached.
  const double near_s = point.source == SlowdownPoint::Source::kGeneric ? gpu.survey.past_slowdown_s : sum.duration_s;
  const bool is_lasting = sum.readings >= kLeastJudgedReadings && near_s >= kLeastJudgedS &&
                          (near_s >= kLastingShare * logged_s || std::min(near_s, LongestS(episodes)) >= kLongS);
  Finding finding = FindingOn(*gpu.machine.digest, gpu.Device().identity, Kind::kLowThermalMargin,
                              is_lasting ? Severity::kWarning : Severity::kInfo, sum.when);
  finding.cause = Cause::kHeat;
  finding.margin_c = least_margin_c;
  finding.symptom = ThinMargin{point, temp.max, least_margin_c, sum.duration_s};
  finding.remedy = is_lasting ? Remedy::kCheckGpuCooling : Remedy::kWatchMargin;
  if (HasRunWell(episodes, kProofOfCoolingS)) finding.Resolve(Resolution::kRanWell);
  examination.findings.push_back(std::move(finding));
  return examination;
}

}  // namespace gputriage::diagnose
