#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/gpu_identity.h"
#include "base/time.h"

namespace gputriage {

enum class Severity { kInfo, kWarning, kCritical };
enum class Basis { kMeasured, kExtrapolated };

// One problem, with its evidence, cost and remedy.
struct Finding {
  std::string kind;
  Severity severity = Severity::kInfo;
  std::string host;
  GpuIdentity gpu;
  std::string subject;  // tells apart findings of one kind on one GPU or host, such as a sensor's name
  std::vector<std::string> job_ids;
  std::optional<TimeNs> first_seen;
  std::optional<TimeNs> last_seen;
  std::string cause;
  std::string message;
  std::vector<std::string> evidence;
  std::string action;
  std::optional<double> gpu_hours_lost;
  std::optional<double> kwh_lost;
  Basis basis = Basis::kMeasured;

  // The same for the same problem on a later run.
  std::string Id() const;
};

enum class CheckStatus { kPassed, kFound, kNotChecked };

// Something that was, or could not be, examined.
struct Check {
  std::string name;
  CheckStatus status = CheckStatus::kNotChecked;
  std::string detail;
  std::string collect;  // the command that would gather what is missing
};

std::string_view Name(Severity severity);
std::string_view Name(Basis basis);
std::string_view Name(CheckStatus status);

// Worst first: by severity, then GPU-hours, then energy.
void RankFindings(std::vector<Finding>& findings);

}  // namespace gputriage
