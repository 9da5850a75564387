#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"

namespace gputriage::diagnose {

// An entry of a --silence file. A finding must fit all that it names.
struct SilenceRule {
  std::string id;
  std::string kind;
  std::string host;
  std::string owner;
  Severity severity = Severity::kCritical;  // the worst that it covers
  std::string reason;
  std::optional<TimeNs> until;

  bool Names(const Finding& finding, const std::string& finding_id) const;
  bool CoversWholeHost(const std::string& name) const;
};

// Throws InputError with the file and line.
std::vector<SilenceRule> ReadSilences(const std::string& path);

// How bad a finding was when an entry first silenced it.
struct FirstSilenced {
  Severity severity = Severity::kInfo;
  Kind kind = Kind::kGpuFault;
};
// By the finding's id, and by the entry's end and reason: editing either accepts the finding as it then is.
using SilenceMemory = std::map<std::pair<std::string, std::string>, FirstSilenced>;

// Silences the active findings that a current entry names, unless they have grown worse.
void ApplySilences(const std::vector<SilenceRule>& rules, TimeNs now, SilenceMemory& memory,
                   std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
