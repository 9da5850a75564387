#include <fmt/core.h>

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "diagnose/health/health.h"
#include "model/signatures.h"

namespace gputriage::diagnose {
namespace {

// One hint for each kind of error in the whole fleet, with the latest as its example.
class ProgramErrors {
 public:
  void Add(Condition latest, double count) {
    Condition& sum = by_part_[latest.part];
    hosts_[latest.part].insert(latest.host);
    latest.figure = sum.figure + count;
    latest.reference = static_cast<double>(hosts_[latest.part].size());
    sum = std::move(latest);
  }

  void AppendTo(std::vector<Judged>& judged) const {
    for (const auto& [part, condition] : by_part_) judged.push_back({condition});
  }

 private:
  std::map<std::string, Condition> by_part_;
  std::map<std::string, std::set<std::string>> hosts_;
};

}  // namespace

std::vector<Judged> JudgeRemarks(const KernelLog& log, const faults::FaultStudy& study) {
  constexpr double kStormLines = 1000;
  std::vector<Judged> judged;
  ProgramErrors programs;
  for (const faults::Incident& incident : study.incidents) {
    if (incident.origin != faults::Origin::kUser || incident.cause.follows_another ||
        incident.action == faults::Action::kNone)
      continue;
    const LoggedDevice& device = log.devices[incident.cause.device];
    const faults::Code& code = incident.cause.code;
    programs.Add({.ailment = Ailment::kProgramErrors,
                  .host = device.host,
                  .gpu = device.identity,
                  .part = fmt::format("{} ({})", code.Facts().name, code.Label()),
                  .quote = log.texts.at(incident.cause.text)},
                 1);
  }
  for (const HostLog& host : log.hosts) {
    for (const auto& [code, remark] : host.remarks) {
      const Signature& signature = *SignatureOf(code);
      const auto lines = static_cast<double>(remark.lines);
      Condition condition{.ailment = Ailment::kProgramErrors,
                          .host = host.host,
                          .part = std::string(signature.name),
                          .figure = lines,
                          .quote = remark.text,
                          .when = remark.when};
      if (signature.gravity == Gravity::kProgram) {
        programs.Add(std::move(condition), lines);
        continue;
      }
      // A driver repeats its complaints, while each corrected error is one more.
      const bool is_recent =
          !remark.when || host.covered.empty() || host.covered.back().until - remark.when->until < 3 * kNsPerDay;
      const bool is_dense = lines >= kStormLines &&
                            (!remark.when || lines >= kStormLines * remark.when->DurationS() / (7 * kSecondsPerDay));
      condition.ailment =
          is_dense && is_recent && signature.part != Part::kSoftware ? Ailment::kRemarkStorm : Ailment::kRemarks;
      judged.push_back({.condition = std::move(condition), .is_of_network = signature.part == Part::kNetwork});
    }
  }
  programs.AppendTo(judged);
  return judged;
}

}  // namespace gputriage::diagnose
