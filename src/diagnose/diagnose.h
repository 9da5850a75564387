#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "diagnose/evidence.h"
#include "thermal/assessment.h"

namespace gputriage::diagnose {

// It points into the evidence.
struct Diagnosis {
  ledger::Cluster cluster;
  std::vector<Finding> findings;  // what needs action first, and of those the costliest
  std::vector<Check> checks;
  ledger::Books books;
  std::vector<thermal::NodeAssessment> cooling;  // for each of the fleet's hosts
  bool conclusive = false;                       // some check ran, and no large part of a log is missing
};

// Runs every check that the evidence allows, and books the ledger. Given `only_runs`, the ledger and the findings'
// costs cover only what those held.
Diagnosis Diagnose(const Evidence& evidence, const std::vector<std::uint32_t>& only_runs = {});

// After those that need action.
void PutCostliestFirst(std::vector<Finding>& findings);

// Gives each finding its node's name and scheduler, and an id that no other has.
void Address(const ledger::Cluster& cluster, std::optional<Scheduler> scheduler, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
