#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "io/input.h"
#include "model/records.h"

namespace gputriage::sources {

// The start or the end of an outage. Either way, its time is in `outage.start`.
struct FaultEvent {
  Outage outage;
  bool is_start = false;
};

// True for "fault_start" or "down", false for "fault_end" or "up", and nothing for other words.
std::optional<bool> MarksStart(std::string_view word);

// An end closes its node's oldest open fault of the same kind. Failing that, it closes the only one that is open, or
// all of them when it has no category.
std::vector<Outage> PairEvents(std::vector<FaultEvent> events, io::Input& input);

// Exports that were joined in one file may overlap. Equal records count as often as any one export has them.
class JoinedExports {
 public:
  // `part` numbers the export, and never falls.
  bool IsNew(const FaultEvent& event, std::size_t part);

 private:
  struct Copies {
    std::size_t part = 0;
    std::size_t in_part = 0;
    std::size_t kept = 0;
  };

  std::map<std::tuple<std::string, TimeNs, bool, std::string, std::string>, Copies> copies_;
};

// Nothing for a time that is negative or beyond a century.
std::optional<TimeNs> TimeFromStart(double count, double unit_s);

}  // namespace gputriage::sources
