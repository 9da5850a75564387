#pragma once

#include <vector>

#include "sources/slurm/sacct.h"

namespace gputriage::sources {

// A run as one dump of scontrol shows it, or as the prolog and epilog of one node saw it.
struct JobSighting {
  Allocation job;
  RunKey key;
  JobSource source = JobSource::kScontrol;
};

// Takes from `other` the names, owners and figures that `kept` lacks.
void FillGaps(Allocation& kept, const Allocation& other);

// Adds each sighting to its run among `runs`, whose times and states stand, or else makes a run of it.
void AddSightings(std::vector<JobSighting> sightings, SacctExport& runs);

}  // namespace gputriage::sources
