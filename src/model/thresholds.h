#pragma once

namespace gputriage {

// What a GPU is doing, for every check and for the ledger.
inline constexpr double kIdleUtilPct = 5;   // below this it is idle
inline constexpr double kBusyUtilPct = 80;  // from here on its clock is what limits its work
// Where utilisation is not logged, power stands in for it.
inline constexpr double kBusyShareOfLimit = 0.5;
inline constexpr double kBusyPowerW = 250;  // above what any GPU draws when idle
// A process's context takes more than this. Some drivers also count up to kMostReservedMib of their own.
inline constexpr double kMemoryInUseMib = 200;
inline constexpr double kMostReservedMib = 1024;

// A GPU with this margin or less is close to slowdown.
inline constexpr double kThinMarginC = 5;
// Healthy GPUs of one model differ by a few percent at their power cap.
inline constexpr double kLeastClockDeficit = 0.08;

// Less than this cannot be told from a change of phase or of job.
inline constexpr double kLeastJudgedS = 60;
inline constexpr double kLeastJudgedReadings = 5;

inline constexpr unsigned kOffTheBusXid = 79;

}  // namespace gputriage
