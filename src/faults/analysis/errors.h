#pragma once

#include <compare>
#include <string>
#include <vector>

#include "faults/analysis/xid_catalog.h"
#include "model/records.h"

namespace gputriage::faults {

// An Xid, an SXid, a GPU that fell off the bus without either, or another line of the log.
struct Code {
  enum class Family : std::uint8_t { kXid, kOffBus, kSxid, kSignature };

  Family family = Family::kXid;
  std::uint32_t number = 0;

  friend auto operator<=>(const Code&, const Code&) = default;  // NOLINT(modernize-use-nullptr): a false alarm

  std::string Label() const;  // "Xid 79"
  XidFacts Facts() const;
};

// Messages of one device and code, each within the coalescing window of the one before.
struct GpuError {
  TimeNs first = 0;
  TimeNs last = 0;
  std::uint64_t messages = 0;
  std::uint32_t device = 0;
  std::uint32_t card = 0;  // equal for devices that are one card in different places
  std::uint32_t host = 0;  // equal for errors of one host on one clock
  std::uint32_t text = 0;
  Code code;
  LogClock clock = LogClock::kNone;
  Category category = Category::kUnknown;
  Action action = Action::kUnstated;  // the catalogue's, made precise by what the lines say
  std::int8_t demand = -1;  // the last value of an Xid 154; 0 also for a line which says that the part has recovered
  bool follows_another = false;
  bool injected = false;

  // True for what counts towards a failure rate.
  bool IsFailure() const { return category <= Category::kInterconnect && !follows_another && !injected; }
};

// By host, clock and first message. Messages without a time make one error for each device and code.
std::vector<GpuError> Coalesce(const KernelLog& log, double window_s);

}  // namespace gputriage::faults
