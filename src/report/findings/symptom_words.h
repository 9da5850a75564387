#pragma once

#include <string>

#include "report/findings/words.h"

namespace gputriage::report {

// One for each kind of symptom.
FindingWords Tell(const Finding& finding, const ClockDeficit& deficit);
FindingWords Tell(const Finding& finding, const Throttling& throttling);
FindingWords Tell(const Finding& finding, const ThinMargin& margin);
FindingWords Tell(const Finding& finding, const ThermalCreep& creep);
FindingWords Tell(const Finding& finding, const HotGpu& hot);
FindingWords Tell(const Finding& finding, const HotNode& hot);
FindingWords Tell(const Finding& finding, const HotRack& rack);
FindingWords Tell(const Finding& finding, const NodeWide& node);
FindingWords Tell(const Finding& finding, const SlowJob& slow);
FindingWords Tell(const Finding& finding, const FrozenReading& frozen);
FindingWords Tell(const Finding& finding, const Absence& absence);
FindingWords Tell(const Finding& finding, const Shortage& shortage);
FindingWords Tell(const Finding& finding, const LogGaps& gaps);
FindingWords Tell(const Finding& finding, const DeviceFault& fault);
FindingWords Tell(const Finding& finding, const StoredWords& failure);
FindingWords Tell(const Finding& finding, const SilentDriver& driver);
FindingWords Tell(const Finding& finding, const Waste& waste);
FindingWords Tell(const Finding& finding, const ForgottenDrain& drain);
FindingWords Tell(const Finding& finding, const Condition& condition);
FindingWords Tell(const Finding& finding, const JobFailure& failure);
FindingWords Tell(const Finding& finding, const SlowerSteps& slower);
FindingWords Tell(const Finding& finding, const PeriodicStalls& stalls);
FindingWords Tell(const Finding& finding, const FailingJobs& failing);

// For a tool's explanation, which is longer than Quoted allows.
std::string Quotation(std::string_view text);

// Without its parts, its state and its cost.
FindingWords TellSymptom(const Finding& finding);

// "12 min", or "720 readings" where the log has no clock.
std::string HowLong(const Finding& finding, double duration_s, std::size_t episodes = 1);
std::string ToTheSecond(TimeNs time);

}  // namespace gputriage::report
