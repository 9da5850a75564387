#include "ingest/host_lives.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "ingest/fault_loader.h"

namespace gputriage::ingest {
namespace {

// gpu01 and gpu09.
bool AreOfOneSeries(std::string one, std::string other) {
  std::erase_if(one, IsDigit);
  std::erase_if(other, IsDigit);
  return one == other;
}

}  // namespace

std::map<std::string, HostLives::Life> HostLives::Read() const {
  std::vector<InputFile> files;
  std::ranges::copy_if(files_, std::back_inserter(files),
                       [](const InputFile& file) { return file.format->kind == InputKind::kFaults; });
  std::map<std::string, Life> lives;
  if (files.empty()) return lives;
  const auto add = [&](const std::string& host, Source source, const Interval& when) {
    std::optional<Interval>& life = lives[ShortHostName(host)][source];
    life = life.value_or(when).Spanning(when);
  };
  try {
    Provenance told_later;
    const FaultRecords records = LoadFaultRecords(files, std::nullopt, told_later);
    for (const HostLog& log : records.log.hosts) {
      for (const Interval& when : log.covered) add(log.host, kKernel, when);
    }
    for (const Allocation& job : records.jobs.jobs) {
      if (!job.start) continue;
      for (const std::uint32_t node : job.nodes) {
        add(records.jobs.hosts[node], job.scheduler == Scheduler::kSlurm ? kSlurm : kKubernetes,
            {*job.start, job.end.value_or(*job.start + FromSeconds(job.elapsed_s.value_or(0)))});
      }
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it is reported when the files are read
  }
  return lives;
}

bool HostLives::Overlap(const std::string& one, const std::string& other) {
  if (!lives_) lives_ = Read();
  const auto first = lives_->find(ShortHostName(one));
  const auto second = lives_->find(ShortHostName(other));
  if (first == lives_->end() || second == lives_->end()) return false;
  const auto overlaps_in = [&](Source source) {
    constexpr double kLeastS = 600;  // a renamed host's clock may be set as it restarts
    const std::optional<Interval>& a = first->second[source];
    const std::optional<Interval>& b = second->second[source];
    return a && b && a->Within(*b).DurationS() > kLeastS;
  };
  // A machine's log may have been saved twice, under its own name and under a nickname.
  return overlaps_in(kSlurm) || overlaps_in(kKubernetes) ||
         (overlaps_in(kKernel) && AreOfOneSeries(first->first, second->first));
}

}  // namespace gputriage::ingest
