#include "views/faults_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "diagnose/faults/fault_findings.h"
#include "views/fault_data.h"
#include "views/fault_sections.h"

namespace gputriage::views {
namespace {

using faults::FaultStudy;
using faults::Origin;

constexpr double kGoodCoverage = 0.9;

std::string Headline(const FaultRecords& records, const FaultStudy& study) {
  if (records.log.hosts.empty()) return "";
  const auto of = [&](Origin origin) {
    return static_cast<std::size_t>(std::ranges::count(study.incidents, origin, &faults::Incident::origin));
  };
  const auto window_h = study.observation.exposure.system_h;
  std::string text = fmt::format(
      "{} in the kernel logs of {}{}.",
      of(Origin::kHardware) > 0 ? Count(of(Origin::kHardware), "hardware failure") : "No hardware failure",
      Count(records.log.hosts.size(), "host"), window_h ? " over " + FormatDuration(*window_h * kSecondsPerHour) : "");
  if (of(Origin::kHost) > 0)
    text += fmt::format(" The hosts, their links or their software had {}.", Count(of(Origin::kHost), "incident"));
  if (of(Origin::kUser) > 0)
    text += fmt::format(" Users' programs caused {}.",
                        Count(of(Origin::kUser), of(Origin::kHardware) > 0 ? "other incident" : "incident"));
  if (of(Origin::kUnknown) > 0)
    text += fmt::format(" The origin of {} is not known.", Count(of(Origin::kUnknown), "incident"));
  return text;
}

std::string RateSentence(const FaultStudy& study) {
  const faults::Exposure& exposure = study.rates.exposure;
  const faults::Tally& failures = study.rates.failures;
  if (!exposure.system_h) return "";
  const auto between = [](std::uint64_t count, std::optional<double> hours) {
    return DescribeMtbe(faults::MeanTimeBetween(count, hours));
  };
  std::string text =
      "Time between failures, with its 95% interval: " + between(failures.count, exposure.system_h) + " in all";
  if (exposure.node_h) text += ", " + between(failures.count, exposure.node_h) + " per node";
  if (!exposure.gpu_h) return text + ". For the rate per GPU, give --fleet-gpus or an inventory.";
  text += ", " + between(failures.count, exposure.gpu_h) + " per GPU.";
  if (failures.on_worst_gpu > 2 && 4 * failures.on_worst_gpu > failures.count) {
    text += " Without the worst GPU: " + between(failures.count - failures.on_worst_gpu, exposure.gpu_h) + ".";
  }
  return text;
}

// Rotation commonly keeps four weeks, and a quarter's rates from those would flatter the fleet threefold.
std::string ShortLogSentence(const faults::Observation& seen) {
  if (!seen.first_line || !seen.last_line || !seen.exposure.system_h) return "";
  const double logged_h = ToSeconds(*seen.last_line - *seen.first_line) / kSecondsPerHour;
  if (logged_h < 0 || logged_h >= kGoodCoverage * *seen.exposure.system_h) return "";
  return fmt::format(
      "But the logs run only from {} to {}, which is {:.0f}% of that time. Unless they were filtered for errors, the "
      "times between failures are too long: set --since and --until to what they cover.",
      FormatIsoTime(*seen.first_line), FormatIsoTime(*seen.last_line), 100 * logged_h / *seen.exposure.system_h);
}

std::string JobSentence(const FaultStudy& study) {
  if (study.jobs.count == 0) return "";
  const std::string all =
      Count(study.jobs.count, "job") +
      (study.jobs.gpu_hours
           ? fmt::format(" ({} GPU-hours)", WithThousands(*study.jobs.gpu_hours, *study.jobs.gpu_hours < 100 ? 1 : 0))
           : "");
  if (study.jobs.on_logged_hosts == 0)
    return fmt::format("Read {}. Without their nodes' dated kernel logs, no failure can be tied to a GPU.", all);
  if (study.clocks_disagree)
    return fmt::format("Read {}. Their times do not line up with the kernel logs, so none is tied to a fault.", all);
  if (study.killed_jobs.empty()) return fmt::format("No GPU fault killed any of {}.", all);
  double lost_h = 0;
  for (const faults::KilledJob& killed : study.killed_jobs) lost_h += killed.gpu_hours_lost.value_or(0);
  const auto hours = [](double value) { return WithThousands(value, value < 100 ? 1 : 0); };
  std::string text =
      fmt::format("GPU faults killed {} of {}", WithThousands(static_cast<double>(study.killed_jobs.size())),
                  Count(study.jobs.count, "job"));
  if (lost_h > 0) text += fmt::format(", which lost {} GPU-hours", hours(lost_h));
  if (lost_h > 0 && study.jobs.gpu_hours)
    text += fmt::format(" of the {} that all jobs used", hours(*study.jobs.gpu_hours));
  return text + ".";
}

std::string MemorySentence(const faults::MemoryRecovery& memory) {
  if (memory.incidents == 0) return "";
  return fmt::format("Remapping or containment dealt with {} of {}.", memory.recovered,
                     Count(memory.incidents, "uncorrectable memory error"));
}

void AddCaveats(Provenance& notes, const FaultRecords& records, const FaultStudy& study) {
  const faults::Observation& seen = study.observation;
  if (seen.coverage && *seen.coverage < kGoodCoverage) {
    notes.warnings.push_back(fmt::format(
        "The logs have lines for {:.0f}% of the node-hours. The rates take the rest to be free of errors, which "
        "is right only if the logs were filtered, or the nodes had nothing to say.",
        100 * *seen.coverage));
  }
  if (!seen.silent_hosts.empty() && !records.log.hosts.empty())
    notes.warnings.push_back("The inventory has hosts without any log: " + ListSome(seen.silent_hosts) + ".");
  if (seen.nodes && records.log.hosts.size() > static_cast<std::size_t>(*seen.nodes)) {
    notes.warnings.push_back(fmt::format("The logs come from {} hosts, but the fleet is said to have {}.",
                                         records.log.hosts.size(), *seen.nodes));
  }
  int listed_gpus = 0;
  for (const InventoryRow& row : records.inventory) listed_gpus += row.gpus;
  if (seen.gpus && (*seen.gpus < listed_gpus || (listed_gpus == 0 && *seen.gpus < std::ssize(records.log.hosts)))) {
    notes.warnings.push_back(
        fmt::format("--fleet-gpus is {}, but {}. It counts the GPUs of all nodes together.", *seen.gpus,
                    listed_gpus > 0 ? fmt::format("the inventory lists {}", listed_gpus)
                                    : fmt::format("the logs come from {} hosts", records.log.hosts.size())));
  }
  if (study.undated_errors > 0)
    notes.warnings.push_back(Count(study.undated_errors, "error") + " without a date gave no rate and met no job.");
  if (study.has_timeless_messages)
    notes.assumptions.emplace_back("Lines without a time count as one error for each GPU and code.");
}

}  // namespace

report::View FaultsView(const FaultRecords& records, const FaultStudy& study) {
  report::View view{.command = "faults",
                    .title = "GPU faults",
                    .answer = {Headline(records, study), ShortLogSentence(study.observation), JobSentence(study),
                               RateSentence(study), MemorySentence(study.memory)}};
  std::erase(view.answer, "");
  view.checks = diagnose::CheckFaults(records, study, view.findings);
  view.sections = FaultSections(records, study);
  view.data = FaultData(records, study);
  std::vector<report::Object> rows;
  for (const auto& [code, tally] : study.rates.by_code) rows.push_back(CodeFigures(code, tally, study.rates, study));
  view.csv = report::TableOfObjects(CodeFigures({}, {}, {}, study), rows);
  AddCaveats(view.provenance, records, study);
  return view;
}

}  // namespace gputriage::views
