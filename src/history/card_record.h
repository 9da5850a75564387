#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "history/database.h"
#include "model/gpu_identity.h"
#include "model/interval.h"

namespace gputriage::history {

// All that the history holds of one card, oldest first.
struct CardRecord {
  struct Place {
    std::string host;
    GpuIdentity slot;
    std::optional<Interval> when;
  };
  struct Incident {
    Place place;
    std::string codes;
    std::string name;
    std::string lines;
    bool counts_against_card = false;
    std::size_t others_in_its_slot = 0;  // incidents of other cards there
  };
  struct Counter {
    double value = 0;
    std::optional<TimeNs> time;
  };
  struct KilledJob {
    std::string id;
    TimeNs time = 0;
    std::optional<double> gpu_hours_lost;
  };

  GpuIdentity identity;  // without a UUID and a serial, this is the record of a slot
  std::vector<Place> seats;
  std::vector<Incident> incidents;
  std::map<std::string, Counter, std::less<>> counters;  // by the metric's name
  std::vector<Interval> outages;
  std::vector<KilledJob> killed_jobs;
};

// By UUID, by serial, or as HOST:INDEX or HOST:PCI for the card that was there last. Throws UsageError where there is
// none.
CardRecord ReadCardRecord(Database& history, const std::string& name);

}  // namespace gputriage::history
