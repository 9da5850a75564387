#include "diagnose/join/job_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace gputriage::diagnose {
namespace {

bool NamesId(std::string_view name, std::string_view id) {
  for (std::size_t at = name.find(id); at != std::string_view::npos && !id.empty(); at = name.find(id, at + 1)) {
    const bool starts_word =
        at == 0 || !(IsDigit(name[at - 1]) || (IsLetter(name[at - 1]) && !name.substr(0, at).ends_with("job")));
    if (starts_word && (at + id.size() == name.size() || !IsDigit(name[at + id.size()]))) return true;
  }
  return false;
}

bool RanOn(const faults::Job& job, const faults::JobTable& table, const std::string& host) {
  return std::ranges::any_of(job.nodes, [&](std::uint32_t node) { return SameHost(table.hosts[node], host); });
}

}  // namespace

std::optional<Period> PeriodOf(const faults::Job& job) {
  if (!job.start || (!job.end && !job.elapsed_s)) return std::nullopt;
  return Period{*job.start, job.end ? *job.end : *job.start + FromSeconds(*job.elapsed_s)};
}

const faults::Job* FindRun(const stragglers::JobAnalysis& traced, const faults::JobTable& table) {
  const std::string host = traced.workers.empty() ? "" : traced.workers.front().host;
  const faults::Job* named = nullptr;
  std::vector<const faults::Job*> coinciding;
  for (const faults::Job& job : table.jobs) {
    const bool ran_then =
        traced.start && job.start && *job.start <= *traced.start && job.end.value_or(*traced.start) >= *traced.start;
    const bool fits_host = host.empty() || job.nodes.empty();
    if (NamesId(traced.name, job.id) && (fits_host || RanOn(job, table, host))) {
      if (ran_then) return &job;
      named = &job;  // a requeued job's last run
    }
    if (ran_then && job.gpus != 0 && RanOn(job, table, host)) coinciding.push_back(&job);
  }
  return named != nullptr ? named : coinciding.size() == 1 ? coinciding.front() : nullptr;
}

std::optional<Seat> FindSeat(const stragglers::JobAnalysis& traced, int rank, const faults::Job* run,
                             const faults::JobTable& table) {
  const auto worker = std::ranges::find(traced.workers, rank, &stragglers::Worker::rank);
  Seat seat;
  std::optional<int> first;
  if (worker != traced.workers.end() && !worker->host.empty()) {
    seat.host = worker->host;
    first = worker->gpu.index;
  } else if (run != nullptr && !run->nodes.empty() && traced.gpu_count > rank &&
             traced.gpu_count % run->nodes.size() == 0) {
    const int per_node = traced.gpu_count / static_cast<int>(run->nodes.size());
    seat.host = table.hosts[run->nodes[rank / per_node]];
    first = rank % per_node;
    seat.how =
        fmt::format("By the job's node list, with its ranks dealt out in order, rank {} ran on {}.", rank, seat.host);
  } else {
    return std::nullopt;
  }
  if (first) {
    // A tensor-parallel group takes neighbouring GPUs.
    seat.gpus.resize(std::max(1, traced.gpus_per_worker));
    std::iota(seat.gpus.begin(), seat.gpus.end(), *first - *first % static_cast<int>(seat.gpus.size()));
  }
  return seat;
}

}  // namespace gputriage::diagnose
