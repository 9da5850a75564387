#pragma once

#include <cstdint>
#include <vector>

#include "diagnose/site/site.h"

// Weeks or months of a seeded synthetic cluster, with Slurm jobs, problems and repairs.
namespace gputriage::test::site {

enum class Mishap {
  kHeat,
  kPowerCap,          // of the whole node
  kLowClock,          // in a job that moves in step, so the node's other GPUs wait
  kHeatThenFatalXid,  // both in one checkpointing job
  kStaleDeath,        // kills a checkpointing job, and only dcgm-exporter shows it
  kVanishedCard,      // the repair is a new card
};

struct Planted {
  Mishap mishap = Mishap::kHeat;
  Node node;
  int gpu = 0;
  double clock_share = 0;  // lost
  int since_s = 0;
  int death_s = 0;  // the first round without the GPU
  int until_s = 0;
  bool repaired = false;
};

struct History {
  Site site;
  std::vector<Planted> problems;  // one on each node but the last
};

// Seven nodes of 1 to 8 GPUs. Each kind of mishap is repaired under every second seed, and lasts to the end under the
// others. The last node is healthy: its log has a gap, and two of its cards change places.
// Before time 0 every GPU works, so `site.since_s` may be moved back to lengthen the log.
History MakeHistory(std::uint64_t seed, int days);

}  // namespace gputriage::test::site
