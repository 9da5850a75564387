#include "views/straggler_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "views/straggler_data.h"

namespace gputriage::views {
namespace {

using stragglers::JobAnalysis;
using stragglers::Verdict;
using stragglers::Worker;

constexpr std::size_t kWorkersOnTerminal = 5;
constexpr std::size_t kWorkersInStepMap = 64;
constexpr double kDarkestSlowdown = 1.5;  // the paper's scale

std::vector<const Worker*> SlowestFirst(const JobAnalysis& job) {
  std::vector<const Worker*> workers;
  workers.reserve(job.workers.size());
  for (const Worker& worker : job.workers) workers.push_back(&worker);
  std::ranges::stable_sort(workers, std::greater(), [](const Worker* worker) {
    return std::pair(worker->slowdown.value_or(0), worker->times_last.value_or(0));
  });
  return workers;
}

report::Table PartTable(const std::string& title, const std::vector<stragglers::Part>& parts) {
  report::Table table{.columns = {{title}, {"Slowdown", 3}}, .terminal_rows = 4};
  std::vector<stragglers::Part> sorted = parts;
  std::ranges::stable_sort(sorted, std::greater(), &stragglers::Part::slowdown);
  for (const stragglers::Part& part : sorted) table.rows.push_back({part.name, part.slowdown});
  return table;
}

report::HeatMap SlowdownMap(std::string title) {
  return {.title = std::move(title), .unit = "×", .decimals = 2, .low = 1, .high = kDarkestSlowdown};
}

report::HeatMap WorkerMap(const JobAnalysis& job) {
  const bool has_grid =
      std::ranges::all_of(job.workers, [](const Worker& worker) { return worker.dp_rank && worker.stage; });
  report::HeatMap map = SlowdownMap(
      fmt::format("Slowdown due to each worker, by {}", has_grid ? "stage and data-parallel rank" : "rank"));
  constexpr int kRanksPerRow = 8;
  std::map<std::pair<int, int>, double> cells;
  std::set<int> rows;
  std::set<int> columns;
  for (const Worker& worker : job.workers) {
    const auto place = has_grid ? std::pair(*worker.stage, *worker.dp_rank)
                                : std::pair(worker.rank - worker.rank % kRanksPerRow, worker.rank % kRanksPerRow);
    // Tensor-parallel ranks share a cell, which shows the worst of them.
    double& cell = cells.try_emplace(place, NAN).first->second;
    cell = std::fmax(cell, worker.slowdown.value_or(NAN));
    rows.insert(place.first);
    columns.insert(place.second);
  }
  for (const int column : columns) map.column_names.push_back(fmt::format("{}{}", has_grid ? "DP " : "+", column));
  for (const int row : rows) {
    map.row_names.push_back(fmt::format("{} {}", has_grid ? "stage" : "rank", row));
    for (const int column : columns) map.cells.push_back(cells.contains({row, column}) ? cells.at({row, column}) : NAN);
  }
  return map;
}

report::HeatMap StepMap(const JobAnalysis& job) {
  report::HeatMap map = SlowdownMap("Slowdown due to each worker, step by step");
  for (const stragglers::Step& step : job.steps) map.column_names.push_back(std::to_string(step.number));
  std::vector<const Worker*> workers = SlowestFirst(job);
  std::erase_if(workers, [&](const Worker* worker) { return worker->step_slowdowns.size() != job.steps.size(); });
  if (workers.size() > kWorkersInStepMap) {
    workers.resize(kWorkersInStepMap);
    map.title += fmt::format(" (the slowest {})", kWorkersInStepMap);
  }
  std::ranges::sort(workers, std::less(), &Worker::rank);
  for (const Worker* worker : workers) {
    map.row_names.push_back(fmt::format("rank {}", worker->rank));
    map.cells.insert(map.cells.end(), worker->step_slowdowns.begin(), worker->step_slowdowns.end());
  }
  return map;
}

report::LineChart StepChart(const JobAnalysis& job) {
  report::LineChart chart{
      .title = "Step time", .y_title = "s", .x_title = "Step", .lines = {{"recorded"}, {"replayed"}, {"ideal"}}};
  for (const stragglers::Step& step : job.steps) {
    const std::array times_s = {step.actual_s.value_or(NAN), step.replayed_s, step.ideal_s};
    for (std::size_t i = 0; i < times_s.size(); ++i) {
      chart.lines[i].x.push_back(static_cast<double>(step.number));
      chart.lines[i].y.push_back(static_cast<float>(times_s[i]));
    }
  }
  return chart;
}

std::string Headline(const JobAnalysis& job) {
  if (job.hang) return fmt::format("{} is hung in {}.", job.name, job.hang->collective);
  if (job.verdict == Verdict::kInconclusive)
    return fmt::format("Cannot tell whether {} straggles. {}", job.name, job.why_inconclusive);
  if (!job.slowdown) {
    return job.verdict == Verdict::kHealthy ? fmt::format("No rank of {} is consistently late.", job.name)
                                            : fmt::format("{} waits for a late rank.", job.name);
  }
  if (job.verdict == Verdict::kHealthy) {
    return fmt::format("{} is healthy: evening out all its workers would save {:.1f}% of its time.", job.name,
                       100 * std::max(0.0, 1 - 1 / *job.slowdown));
  }
  const std::optional<double> slowdown = job.StatedSlowdown();
  if (!slowdown) return fmt::format("{} lost time to a single stall.", job.name);
  const bool by_loader = !job.causes.empty() && job.causes.front().kind == stragglers::CauseKind::kDataLoader;
  return fmt::format("{} {}: a step takes {:.2f} times as long as it could, which wastes {:.0f}% of its time.",
                     job.name, by_loader ? "waits for its data" : "straggles", *slowdown, 100 * (1 - 1 / *slowdown));
}

std::string Remedy(const JobAnalysis& job) {
  if (job.verdict != Verdict::kStraggling || job.causes.empty()) return "";
  const stragglers::Cause& cause = job.causes.front();
  if (cause.kind != stragglers::CauseKind::kSlowWorker || !cause.speedup || cause.ranks.empty()) return cause.message;
  std::vector<std::string> ranks;
  ranks.reserve(cause.ranks.size());
  for (const int rank : cause.ranks) ranks.push_back(std::to_string(rank));
  return fmt::format("Replacing rank{} {} would make this job {:.2f} times as fast.", ranks.size() > 1 ? "s" : "",
                     ListSome(ranks), *cause.speedup);
}

std::string Steadiness(const JobAnalysis& job) {
  if (job.verdict != Verdict::kStraggling || job.steps.empty()) return "";
  if (job.steps.size() == 1) return "Only one step was traced, so this may not be typical.";
  if (!job.causes.empty() &&
      (job.causes.front().kind >= stragglers::CauseKind::kDataLoader || job.causes.front().ranks.size() > 1))
    return "";
  const auto usual = FindUsualSlowest(job);
  if (!usual) return "No one worker stands out in any step.";
  if (usual->steps == job.steps.size())
    return fmt::format("Rank {} is the slowest in every one of the {} steps.", usual->rank, usual->steps);
  return fmt::format("{} rank {} is the slowest in {} of {} steps.",
                     2 * usual->steps > job.steps.size() ? "It is mostly the same worker:"
                                                         : "It is not the same worker in every step: at most,",
                     usual->rank, usual->steps, job.steps.size());
}

}  // namespace

std::vector<std::string> JobVerdict(const JobAnalysis& job) {
  std::vector<std::string> sentences = {Headline(job), Remedy(job), Steadiness(job)};
  std::erase(sentences, "");
  return sentences;
}

std::vector<report::Block> JobTables(const JobAnalysis& job) {
  report::Table workers{.columns = {{"Rank", 0},
                                    {"DP", 0},
                                    {"Stage", 0},
                                    {"Host"},
                                    {"GPU", 0},
                                    {"Slowdown", 3},
                                    {"Gain if replaced", 3},
                                    {"Waited s", 3},
                                    {"Times last", 0}},
                        .terminal_rows = kWorkersOnTerminal};
  for (const Worker* worker : SlowestFirst(job)) {
    workers.rows.push_back({worker->rank, worker->dp_rank, worker->stage, report::TextOrNull(worker->host),
                            worker->gpu.index, worker->slowdown, worker->speedup_if_replaced, worker->wait_s,
                            worker->times_last});
  }
  std::vector<report::Block> blocks;
  if (job.slowdown || job.verdict != Verdict::kInconclusive) blocks.emplace_back(std::move(workers));
  if (!job.by_type.empty()) blocks.emplace_back(PartTable("If only this were uneven", job.by_type));
  if (job.by_stage.size() > 1) blocks.emplace_back(PartTable("If only this stage were uneven", job.by_stage));
  if (!job.launch_by_type.empty() && job.discrepancy > 0.03)
    blocks.emplace_back(PartTable("Launch delays before", job.launch_by_type));
  return blocks;
}

std::vector<report::Block> JobCharts(const JobAnalysis& job) {
  std::vector<report::Block> blocks;
  if (std::ranges::any_of(job.workers, [](const Worker& worker) { return worker.slowdown.has_value(); })) {
    blocks.emplace_back(WorkerMap(job));
  }
  if (job.steps.size() > 1) {
    blocks.emplace_back(StepChart(job));
    if (report::HeatMap map = StepMap(job); !map.cells.empty()) blocks.emplace_back(std::move(map));
  }
  return blocks;
}

std::vector<report::Section> TracedJobSections(std::span<const JobAnalysis> jobs) {
  std::vector<report::Section> sections;
  for (const JobAnalysis& job : jobs) {
    report::Section section{.id = "trace:" + job.name, .title = job.name, .page_only = true, .group = "Traces"};
    section.blocks = JobCharts(job);
    section.blocks.insert(section.blocks.begin(), report::Paragraph{Join(JobVerdict(job), " ")});
    for (report::Block& table : JobTables(job)) section.blocks.push_back(std::move(table));
    sections.push_back(std::move(section));
  }
  return sections;
}

}  // namespace gputriage::views
