#include "diagnose/site/history.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/random.h"

namespace gputriage::test::site {
namespace {

constexpr int kRoundS = 10 * kMinuteS;
constexpr int kCheckpointEveryS = 3 * kHourS;
constexpr int kNeverS = std::numeric_limits<int>::max();
constexpr int kMishaps = 6;

struct Stint {
  int start_s = 0;
  int end_s = 0;
  bool in_step = false;  // its GPUs start together and pause together; otherwise each has its own rhythm
  bool killed = false;

  bool Rests(const Slot& slot) const {
    const int elapsed_s = slot.time_s - start_s;
    if (in_step) return elapsed_s % kCheckpointEveryS == kCheckpointEveryS - kRoundS;
    const int round = elapsed_s / kRoundS;
    return round < slot.index || round % (41 + 6 * slot.index) == 30 + 2 * slot.index;
  }
  int LastCheckpointS() const { return end_s - (end_s - start_s) % kCheckpointEveryS; }
};

struct NodeHistory {
  std::vector<Stint> stints;
  std::optional<Planted> problem;
  int gap_since_s = kNeverS;
  int gap_until_s = kNeverS;
  int swap_s = kNeverS;
};

int WholeRounds(Random& random, int least_s, int most_s) {
  return least_s + kRoundS * static_cast<int>(random.Below((most_s - least_s) / kRoundS + 1));
}

bool Kills(Mishap mishap) { return mishap == Mishap::kHeatThenFatalXid || mishap == Mishap::kStaleDeath; }

// Sets the problem's times, fits the job that meets it, and returns when the node can take its next job.
int Strike(Planted& problem, Stint& stint, Random& random) {
  stint.in_step = Kills(problem.mishap) || problem.mishap == Mishap::kLowClock;
  problem.since_s = stint.start_s + WholeRounds(random, 4 * kHourS, 6 * kHourS);
  if (Kills(problem.mishap)) {
    stint.end_s = stint.start_s + 6 * kCheckpointEveryS + WholeRounds(random, kHourS, 2 * kHourS);
    stint.killed = true;
    problem.death_s = stint.end_s;
    if (problem.mishap == Mishap::kStaleDeath) problem.since_s = problem.death_s;
  } else if (problem.mishap == Mishap::kVanishedCard) {
    problem.death_s = problem.since_s = stint.end_s + 2 * kHourS;
  }
  const int outage_s = WholeRounds(random, 8 * kHourS, 30 * kHourS);
  problem.until_s = problem.repaired ? std::max(problem.since_s, problem.death_s) + outage_s : kNeverS;
  if (problem.death_s != 0) return problem.until_s;
  stint.end_s = problem.repaired ? problem.until_s + 3 * kHourS : kNeverS;
  return stint.end_s;
}

NodeHistory Schedule(std::optional<Planted> problem, int days, Random& random) {
  NodeHistory history;
  const int end_s = days * kDayS;
  int due_s = !problem || problem->repaired ? WholeRounds(random, kDayS, end_s - 9 * kDayS) : end_s - 4 * kDayS;
  for (int free_s = 0; free_s < end_s - 5 * kHourS;) {
    Stint stint;
    stint.start_s = free_s + WholeRounds(random, kRoundS, 4 * kHourS);
    free_s = stint.end_s = stint.start_s + WholeRounds(random, 8 * kHourS, 30 * kHourS);
    stint.in_step = random.Below(2) == 0;
    if (stint.start_s >= due_s) {
      due_s = kNeverS;
      if (problem) {
        free_s = Strike(*problem, stint, random);
      } else {
        history.swap_s = stint.start_s;
        history.gap_since_s = stint.start_s + 2 * kHourS;
        history.gap_until_s = stint.start_s + 7 * kHourS;
      }
    }
    history.stints.push_back(stint);
  }
  history.problem = problem;
  return history;
}

void Slow(const Planted& problem, const Stint& stint, Slot& slot) {
  if (problem.mishap == Mishap::kPowerCap) {
    slot.Cap(problem.clock_share);
  } else if (slot.index != problem.gpu) {
    if (stint.in_step) slot.slowed_share = problem.clock_share;
  } else if (problem.mishap == Mishap::kLowClock) {
    slot.LoseClock(problem.clock_share);
  } else {
    slot.Overheat(problem.clock_share);
  }
}

void Enact(const NodeHistory& history, Slot& slot) {
  if (slot.time_s < 0) return;
  if (slot.time_s >= history.swap_s && slot.index < 2) slot.card += 1 - 2 * slot.index;
  if (slot.During(history.gap_since_s, history.gap_until_s)) return slot.GoUnlogged();

  const Planted* problem = history.problem ? &*history.problem : nullptr;
  const bool troubled = problem != nullptr && slot.During(problem->since_s, problem->until_s);
  if (troubled && problem->mishap == Mishap::kPowerCap) slot.limit_w = 400;
  if (problem != nullptr && problem->death_s != 0 && slot.index == problem->gpu && slot.time_s >= problem->death_s) {
    if (troubled) return problem->mishap == Mishap::kStaleDeath ? slot.Freeze() : slot.Vanish();
    if (problem->mishap == Mishap::kVanishedCard) slot.card += 50;
  }

  const auto stint = std::partition_point(history.stints.begin(), history.stints.end(),
                                          [&](const Stint& earlier) { return earlier.end_s <= slot.time_s; });
  if (stint == history.stints.end() || slot.time_s < stint->start_s) return slot.Free();
  if (stint->Rests(slot)) return slot.Idle();
  if (troubled) Slow(*problem, *stint, slot);
  if (stint->killed && slot.time_s >= stint->LastCheckpointS()) {
    slot.line = "lost";
    slot.slowed_share = 0;
  }
}

void Record(const Node& node, const NodeHistory& history, Site& site) {
  int id = 1000 * node.number;
  for (const Stint& stint : history.stints) {
    // A fault falls between two rounds, and its job ends just after it.
    const int end_s = stint.killed ? stint.end_s - 10 : std::min(stint.end_s, site.until_s);
    const char* state = stint.killed ? "FAILED" : stint.end_s > site.until_s ? "RUNNING" : "COMPLETED";
    site.jobs.push_back({++id, node, stint.start_s, end_s, state});
  }
  if (!history.problem || history.problem->mishap != Mishap::kHeatThenFatalXid) return;
  const Planted& problem = *history.problem;
  site.LogXid(problem.death_s - 15, node, problem.gpu, node.Card(problem.gpu), 79);
  if (problem.repaired) site.LogBoot(problem.until_s - kMinuteS, node);
}

}  // namespace

History MakeHistory(std::uint64_t seed, int days) {
  Random random(seed);
  History made;
  made.site.nodes.clear();
  made.site.until_s = days * kDayS;
  made.site.step_s = kRoundS;

  // Heat and a cap show on a lone GPU. The other mishaps need a second one to be seen against.
  // Sizes are powers of two, since nothing tells a node of 3 GPUs from one of 4 that lacks one.
  const auto up_to = [&](int doublings) { return 2 << random.Below(doublings + 1); };
  std::array<int, kMishaps + 1> sizes{1, 8, up_to(1), up_to(2), 2, up_to(1), up_to(1)};
  if (seed / 2 % 2 == 0) std::swap(sizes[0], sizes[1]);

  std::vector<NodeHistory> histories;
  for (int i = 0; i <= kMishaps; ++i) {
    Node node{.number = i + 1, .gpus = sizes.at(i)};
    std::optional<Planted> problem;
    if (i < kMishaps) {
      const auto mishap = static_cast<Mishap>(i);
      if (mishap == Mishap::kStaleDeath) node.collector = Collector::kExporter;
      problem = Planted{.mishap = mishap,
                        .node = node,
                        .gpu = static_cast<int>(random.Below(node.gpus)),
                        .clock_share = 0.2 + 0.05 * static_cast<double>(random.Below(5)),
                        .repaired = (seed + i) % 2 == 0};
    }
    histories.push_back(Schedule(problem, days, random));
    made.site.nodes.push_back(node);
    Record(node, histories.back(), made.site);
    if (const auto& planted = histories.back().problem) made.problems.push_back(*planted);
  }
  made.site.plant = [histories](Slot& slot) { Enact(histories[slot.node - 1], slot); };
  return made;
}

}  // namespace gputriage::test::site
