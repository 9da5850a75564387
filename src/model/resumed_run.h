#pragma once

namespace gputriage {

// A key of RunFacts::setup. The totals of such a run include work that was done before its duration began.
inline constexpr const char* kResumedKey = "resumed";

}  // namespace gputriage
