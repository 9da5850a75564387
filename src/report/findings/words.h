#pragma once

#include <string>
#include <vector>

#include "model/finding.h"

namespace gputriage::report {

// A line of an action: advice, or a command to paste.
struct Step {
  std::string text;
  bool is_command = false;
  bool drains = false;  // the command takes the node out of service
};

// The sentences of a finding, which are made from it only here.
struct FindingWords {
  std::string message;
  std::vector<std::string> evidence;
};

FindingWords WordsOf(const Finding& finding);

// The advice, and then its commands.
std::vector<Step> ActionOf(const Finding& finding);

// "gpu07 GPU 3".
std::string PlaceOf(const std::string& host, const GpuIdentity& gpu);
inline std::string PlaceOf(const Finding& finding) { return PlaceOf(finding.host, finding.gpu); }

std::string_view RetryAdvice(const Finding& finding, const JobFailure& failure);

std::string CauseOf(const Finding& finding);

// "Xid 48, Xid 63 and Xid 94".
std::string DescribeChain(const std::vector<std::string>& codes);
std::string Percent(double share);

}  // namespace gputriage::report
