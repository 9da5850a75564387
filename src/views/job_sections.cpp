#include "views/job_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "report/wording.h"

namespace gputriage::views {
namespace {

using report::Amount;
using report::Value;

constexpr std::size_t kJobsInJson = 1000;
constexpr std::size_t kJobsInTable = 50;
constexpr std::size_t kJobsOnTerminal = 5;
constexpr double kLeastLossS = 0.05 * kSecondsPerHour;  // less is printed as 0.0 hours
constexpr double kLeastLossShare = 0.01;
// In the order of Holding.
constexpr std::array kHoldings = {"whole_node", "label", "record", "inference"};

Value BasisOf(const ledger::RunUsage& usage) {
  if (!usage.Seen()) return {};
  return usage.holding == ledger::Holding::kInferred ? "inferred" : "measured";
}

report::Object Figures(const ledger::RunUsage& usage, std::optional<double> stated_util_pct = {}) {
  return {{"gpu_hours", usage.gpu_hours},
          {"coverage", usage.Coverage()},
          {"gpu_energy_kwh", usage.time.EnergyKwh()},
          {"idle_gpu_hours", usage.time.IdleHours()},
          {"throttled_gpu_hours", usage.time.ThrottledHours()},
          {"hung_gpu_hours",
           usage.time.util_known_s > 0 ? Value(usage.tally.Seconds(LedgerLine::kHung) / kSecondsPerHour) : Value()},
          {"mean_util_pct", usage.time.MeanUtilPct() ? usage.time.MeanUtilPct() : stated_util_pct},
          {"basis", BasisOf(usage)}};
}

ledger::RunUsage Total(const ledger::Books& books) {
  ledger::RunUsage total;
  for (const ledger::RunUsage& job : books.runs) {
    total.time.Add(job.time);
    total.tally.Add(job.tally);
    total.holding = std::max(total.holding, job.holding);
    if (job.gpu_hours) total.gpu_hours = total.gpu_hours.value_or(0) + *job.gpu_hours;
  }
  return total;
}

double SumOfLosses(const std::array<double, kLedgerLineCount>& amounts) {
  double sum = 0;
  for (const LedgerLine line : {LedgerLine::kLost, LedgerLine::kHung, LedgerLine::kIdle, LedgerLine::kSlowed})
    sum += amounts.at(static_cast<std::size_t>(line));
  return sum;
}

bool IsInTelemetry(const ledger::RunUsage& usage) { return usage.Seen() || usage.unknown_s > 0; }

// By idle, throttled and hung hours, and then by energy.
std::vector<std::uint32_t> RunsInTelemetry(const ledger::Books& books) {
  std::vector<std::uint32_t> runs;
  for (std::uint32_t run = 0; run < books.runs.size(); ++run) {
    if (IsInTelemetry(books.runs[run])) runs.push_back(run);
  }
  std::ranges::stable_sort(runs, std::greater(), [&](std::uint32_t run) {
    const ledger::GpuTime& time = books.runs[run].time;
    return std::pair(time.idle_s + time.throttled_s + books.runs[run].tally.Seconds(LedgerLine::kHung), time.energy_j);
  });
  return runs;
}

}  // namespace

std::string UsageWords(const ledger::GpuTime& time) {
  constexpr double kWhole = 0.99;
  std::vector<std::string> known;
  std::vector<std::string> lacking;
  const auto add = [&](std::optional<double> value, double known_s, const char* words, const char* source) {
    if (!value) {
      lacking.emplace_back(source);
      return;
    }
    known.push_back(Amount(*value) + words);
    if (known_s < kWhole * time.seen_s)
      known.back() += fmt::format(" (known for {} of it)", report::Percent(known_s / time.seen_s));
  };
  add(time.EnergyKwh(), time.energy_known_s, " kWh of GPU energy", "power");
  add(time.IdleHours(), time.util_known_s, " GPU-hours idle", "utilisation");
  add(time.ThrottledHours(), time.throttled_known_s, " GPU-hours throttled", "throttle reasons");
  std::vector<std::string> sentences;
  if (!known.empty()) sentences.push_back(fmt::format("In that time: {}.", ListSome(known)));
  if (const auto util_pct = time.MeanUtilPct())
    sentences.push_back(fmt::format("The GPUs were {:.0f}% utilised on average.", *util_pct));
  if (!lacking.empty()) sentences.push_back(fmt::format("It lacks {}.", ListSome(lacking)));
  return Join(sentences, " ");
}

report::Table UsageTable(const diagnose::Evidence& evidence, const ledger::Books& books,
                         const std::vector<std::uint32_t>& runs) {
  report::Table table{.columns = {{"Job"},
                                  {"Owner"},
                                  {"State"},
                                  {"GPUs"},
                                  {"Lost h"},
                                  {"Hung h"},
                                  {"Idle h"},
                                  {"Slowed h"},
                                  {"Cost", 2},
                                  {"Covered %", 0},
                                  {"Basis"}},
                      .terminal_rows = kJobsOnTerminal};
  for (const std::size_t run : runs) {
    const Allocation& job = evidence.records.jobs.jobs[run];
    const ledger::RunUsage& used = books.runs[run];
    const std::optional<double> coverage = used.Coverage();
    const auto hours = [&](LedgerLine line) {
      return used.tally.Seconds(line) > 0 ? Value(used.tally.Seconds(line) / kSecondsPerHour) : Value();
    };
    table.rows.push_back({job.id, report::TextOrNull(job.Owner()), report::TextOrNull(job.state), job.gpus,
                          hours(LedgerLine::kLost), hours(LedgerLine::kHung), used.time.IdleHours(),
                          hours(LedgerLine::kSlowed),
                          evidence.prices.Empty() ? Value() : Value(SumOfLosses(used.tally.money)),
                          coverage ? Value(100 * *coverage) : Value(), BasisOf(used)});
  }
  return table;
}

report::Array UsageObjects(const diagnose::Evidence& evidence, const ledger::Books& books,
                           const std::vector<std::uint32_t>& runs) {
  report::Array objects;
  for (const std::size_t run : runs) {
    const Allocation& job = evidence.records.jobs.jobs[run];
    report::Object object = {
        {"id", job.id},
        {"state", report::TextOrNull(job.state)},
        {"start", report::TimeOrNull(job.start)},
        {"end", report::TimeOrNull(job.end)},
        {"node_count", job.nodes.empty() ? Value() : Value(job.nodes.size())},
        {"gpu_count", job.gpus},
        {"user", report::TextOrNull(job.user)},
        {"account", report::TextOrNull(job.account)},
        {"namespace", report::TextOrNull(job.name_space)},
        {"held_by",
         books.runs[run].Seen() ? Value(kHoldings.at(static_cast<std::size_t>(books.runs[run].holding))) : Value()}};
    for (report::Member& figure : Figures(books.runs[run], job.mean_util_pct)) object.push_back(std::move(figure));
    object.push_back({"resolution_s", books.runs[run].Seen() ? Value(books.runs[run].resolution_s) : Value()});
    objects.emplace_back(std::move(object));
  }
  return objects;
}

std::vector<std::uint32_t> WorstJobs(const ledger::Books& books) {
  std::vector<std::uint32_t> runs;
  for (std::uint32_t run = 0; run < books.runs.size(); ++run) {
    if (IsInTelemetry(books.runs[run]) || SumOfLosses(books.runs[run].tally.seconds) > 0) runs.push_back(run);
  }
  std::ranges::stable_sort(runs, std::greater(), [&](std::uint32_t run) {
    const ledger::RunUsage& used = books.runs[run];
    return std::tuple(SumOfLosses(used.tally.money), SumOfLosses(used.tally.seconds), used.time.energy_j);
  });
  return runs;
}

void AddJobs(const diagnose::Evidence& evidence, const ledger::Books& books, report::View& view) {
  std::vector<std::uint32_t> listed = RunsInTelemetry(books);
  const std::size_t seen = listed.size();
  const ledger::RunUsage total = Total(books);
  report::Object totals = Figures(total);
  totals.insert(totals.begin(), {{"count", books.runs.size()}, {"with_telemetry", seen}});
  listed.resize(std::min(seen, kJobsInJson));
  view.data.push_back({"jobs", UsageObjects(evidence, books, listed)});
  view.data.push_back({"job_totals", std::move(totals)});

  std::vector<std::uint32_t> worst = WorstJobs(books);
  if (worst.empty()) return;
  const auto lost_next_to_nothing = [&](std::uint32_t run) {
    const ledger::Tally& tally = books.runs[run].tally;
    return SumOfLosses(tally.seconds) <= std::min(kLeastLossS, kLeastLossShare * tally.TotalS());
  };
  const bool has_losses = !std::ranges::all_of(worst, lost_next_to_nothing);
  if (has_losses) std::erase_if(worst, lost_next_to_nothing);
  worst.resize(std::min(worst.size(), kJobsInTable));
  report::Section section{.id = "jobs", .title = "Worst jobs"};
  if (seen > 0)
    section.blocks.emplace_back(report::Paragraph{fmt::format(
        "Telemetry covers {} of {}, and {} of all their GPU-hours. {}{}", WithThousands(static_cast<double>(seen)),
        Count(books.runs.size(), "job"), report::Percent(total.Coverage().value_or(0)), UsageWords(total.time),
        total.holding == ledger::Holding::kInferred
            ? " On a shared node, each job's GPUs are inferred from when their load and memory changed."
            : "")});
  section.blocks.emplace_back(report::Paragraph{fmt::format(
      "{} All hours are GPU-hours.{}", has_losses ? "These jobs lost the most." : "No job was seen to lose much time.",
      seen > 0 ? " Covered is the share of a job that the telemetry saw, and Basis says how its GPUs are known."
               : "")});
  section.blocks.emplace_back(UsageTable(evidence, books, worst));
  view.sections.push_back(std::move(section));
}

}  // namespace gputriage::views
