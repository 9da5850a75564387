#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "diagnose/evidence.h"
#include "ledger/survey.h"

namespace gputriage::diagnose {

// One run's time on one GPU that the telemetry saw.
struct WatchedGpu {
  std::uint32_t machine = 0;
  std::uint32_t slot = 0;
  Interval when;
  double share = 1;
  const ledger::Survey* survey = nullptr;
  const ledger::Spells* spells = nullptr;

  double SeenS(const Interval& part) const { return ledger::SharedS(survey->observed, part.Within(when)); }
};

// `job` is null for GPUs of one host that no record or label gives to anybody.
std::vector<Finding> FindWaste(const Allocation* job, std::optional<std::uint32_t> run,
                               std::span<const WatchedGpu> gpus, const ledger::Cluster& cluster);

}  // namespace gputriage::diagnose
