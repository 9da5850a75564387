#include "views/fault_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "faults/analysis/group_comparison.h"
#include "views/fault_data.h"

namespace gputriage::views {
namespace {

using faults::FaultStudy;
using faults::MeanTimeBetween;
using report::Section;
using report::Table;
using report::TextOrNull;

constexpr std::size_t kIncidentsOnPage = 3000;
constexpr std::size_t kEdgesDrawn = 24;

std::string Hours(double hours) { return WithThousands(hours, hours < 1 ? 3 : hours < 100 ? 1 : 0); }

report::Estimate EstimateOf(std::string name, const faults::Mtbe& mtbe) {
  return {std::move(name), mtbe.hours, mtbe.low_h, mtbe.high_h};
}

std::string_view Describe(faults::Action action) {
  switch (action) {
    case faults::Action::kNone:
      return "None";
    case faults::Action::kUnstated:
      return "Not stated";
    case faults::Action::kRestartApp:
      return "Restart the job";
    case faults::Action::kRestartVm:
      return "Restart the VM";
    case faults::Action::kUpdateSoftware:
      return "Update the software";
    case faults::Action::kContactVendor:
      return "Contact support";
    case faults::Action::kDependsOnDetails:
      return "Depends on the details";
    case faults::Action::kResetGpu:
      return "Reset the GPU";
    case faults::Action::kRebootNode:
      return "Reboot the node";
    case faults::Action::kInspectHardware:
      return "Inspect the hardware";
  }
  return "";
}

// The estimate alone, or the bound where no error is left.
std::string BriefMtbe(const faults::Mtbe& mtbe) { return mtbe.hours ? Hours(*mtbe.hours) + " h" : DescribeMtbe(mtbe); }

Section RateSection(const FaultStudy& study) {
  const faults::Exposure& exposure = study.rates.exposure;
  const auto exposure_h = exposure.gpu_h ? exposure.gpu_h : exposure.system_h;
  const std::string title = exposure.gpu_h ? "MTBE per GPU" : "MTBE, all logs";
  Table table{.columns = {{"Code"}, {"What"}, {"Errors", 0}, {"GPUs", 0}, {title + " (95%)"}, {"Without worst GPU"}},
              .terminal_rows = 12};
  report::EstimateChart chart{.title = title + ", with exact 95% intervals", .unit = "h", .log_scale = true};
  for (const auto& [category, tally] : study.rates.incidents_by_category) {
    chart.rows.push_back(
        EstimateOf(fmt::format("{} incidents", Name(category)), MeanTimeBetween(tally.count, exposure_h)));
  }
  std::vector<std::pair<faults::Code, faults::CodeTally>> codes(study.rates.by_code.begin(), study.rates.by_code.end());
  std::ranges::stable_sort(codes, std::greater(), [](const auto& entry) { return entry.second.errors; });
  for (const auto& [code, tally] : codes) {
    const faults::Mtbe mtbe = MeanTimeBetween(tally.rated.count, exposure_h);
    table.rows.push_back(
        {code.Label(), code.Facts().name, tally.errors, tally.devices, TextOrNull(DescribeMtbe(mtbe)),
         TextOrNull(BriefMtbe(MeanTimeBetween(tally.rated.count - tally.rated.on_worst_gpu, exposure_h)))});
    chart.rows.push_back(EstimateOf(code.Label(), mtbe));
  }
  Section section{.id = "rates", .title = "Errors by code", .blocks = {std::move(table)}};
  if (exposure_h) section.blocks.emplace_back(std::move(chart));
  return section;
}

Section GroupSection(const faults::GroupRates& groups) {
  const std::string ratio_title = "Rate against " + groups.groups.front().name;
  Table table{.columns = {{"Errors"}, {"Group"}, {"Count", 0}, {"MTBE per GPU (95%)"}, {ratio_title + " (95%)"}}};
  report::EstimateChart chart{.title = ratio_title, .unit = "×", .log_scale = true, .reference = 1};
  std::set<std::string> shown = {"failures"};
  const std::vector<faults::GroupComparison> entries = faults::CompareGroups(groups);
  for (const faults::GroupComparison& entry : entries) {
    if (entry.ratio && (entry.ratio->interval.low > 1 || entry.ratio->interval.high < 1)) shown.insert(entry.errors_of);
  }
  for (const faults::GroupComparison& entry : entries) {
    if (!shown.contains(entry.errors_of)) continue;
    std::string ratio;
    if (entry.ratio) {
      const auto [low, high] = entry.ratio->interval;
      const auto positive = [](std::optional<double> value) {
        return value > 0 && std::isfinite(*value) ? value : std::nullopt;
      };
      ratio = std::isfinite(high) ? fmt::format("{:.2f} ({:.2f} to {:.2f})", entry.ratio->ratio.value_or(0), low, high)
              : low > 0           ? fmt::format("over {:.2f}", low)
                                  : "cannot tell";
      // One bad card says little of its rack or its model.
      if (entry.on_worst_gpu > 2 && 2 * entry.on_worst_gpu > entry.count)
        ratio += fmt::format(", but {} on one GPU", entry.on_worst_gpu);
      chart.rows.push_back(
          {entry.group + ": " + entry.errors_of, positive(entry.ratio->ratio), positive(low), positive(high)});
    }
    table.rows.push_back({entry.errors_of, entry.group, entry.count, DescribeMtbe(entry.gpu_mtbe), TextOrNull(ratio)});
  }
  return {.id = "groups",
          .title = "By " + Join(groups.columns, " and "),
          .blocks = {
              std::move(table), std::move(chart),
              report::Paragraph{
                  "Failures count incidents. A category or code counts errors, several to an incident, so its interval "
                  "is too narrow. It is listed only where that interval excludes 1; --json has them all."}}};
}

Section MonthSection(const FaultStudy& study) {
  Table table{.columns = {{"Month"}, {"Failures", 0}, {"Errors", 0}, {"Between failures (95%)"}}, .terminal_rows = 12};
  report::EstimateChart chart{.title = "Time between failures, all logs", .unit = "h", .log_scale = true};
  for (const faults::Month& month : study.months) {
    const faults::Mtbe mtbe = MeanTimeBetween(month.failures, month.exposure.system_h);
    table.rows.push_back(
        {month.name, month.failures, month.failure_errors, mtbe.low_h ? DescribeMtbe(mtbe) : "too short to tell"});
    if (mtbe.low_h) chart.rows.push_back(EstimateOf(month.name, mtbe));
  }
  Section section{.id = "months", .title = "By month", .blocks = {std::move(table)}};
  if (!chart.rows.empty()) section.blocks.emplace_back(std::move(chart));
  return section;
}

Section JobSection(const faults::JobStatistics& jobs) {
  std::vector<std::string> states;
  for (const auto& [state, count] : jobs.by_state)
    states.push_back(WithThousands(static_cast<double>(count)) + " " + state);
  Section section{.id = "jobs", .title = "Jobs", .blocks = {report::Paragraph{Join(states, ", ") + "."}}};
  if (jobs.by_code.empty()) return section;
  Table table{.columns = {{"Code"}, {"Jobs that met it", 0}}, .terminal_rows = 8};
  for (const double window_s : faults::kFailureWindowsS)
    table.columns.push_back({(table.columns.size() == 2 ? "Failed in " : "In ") + FormatDuration(window_s) + ", %", 0});
  for (const auto& [code, met] : jobs.by_code) {
    report::Array& row = table.rows.emplace_back(report::Array{code.Label(), met.jobs});
    for (const std::uint64_t failed : met.failed_within)
      row.emplace_back(100 * static_cast<double>(failed) / static_cast<double>(met.jobs));
  }
  section.blocks.emplace_back(std::move(table));
  if (jobs.undisturbed_s > 0) {
    const auto failed = static_cast<double>(jobs.undisturbed_failed);
    section.blocks.emplace_back(report::Paragraph{
        fmt::format("Of the {} that met no error, {:.1f}% failed, which is a chance of {:.2g}% in any {}.",
                    Count(jobs.undisturbed, "GPU job"), 100 * failed / static_cast<double>(jobs.undisturbed),
                    -100 * std::expm1(-failed / jobs.undisturbed_s * faults::kFailureWindowsS[0]),
                    FormatDuration(faults::kFailureWindowsS[0]))});
  }
  return section;
}

Section ChainSection(const FaultStudy& study) {
  report::Graph graph{.title = "What follows what",
                      .legend =
                          "The share of errors that another follows soon after. Solid: on the same GPU. Dashed: on "
                          "another device of the node."};
  for (std::size_t i = 0; i < std::min(kEdgesDrawn, study.propagation.size()); ++i) {
    const faults::PropagationEdge& edge = study.propagation[i];
    graph.edges.push_back({edge.from.Label(), edge.to.Label(), fmt::format("{} of {}", edge.followed, edge.total),
                           static_cast<double>(edge.followed) / static_cast<double>(edge.total), !edge.same_gpu});
  }
  Table persistence{.columns = {{"Code"}, {"Mean persistence s", 2}, {"Median s", 2}, {"p95 s", 2}, {"Longest s", 2}}};
  for (const auto& [code, tally] : study.rates.by_code) {
    persistence.rows.push_back({code.Label(), tally.mean_persistence_s, tally.median_persistence_s,
                                tally.p95_persistence_s, tally.max_persistence_s});
  }
  Section section{.id = "propagation",
                  .title = "Propagation and persistence",
                  .blocks = {std::move(persistence)},
                  .page_only = true};
  if (!graph.edges.empty()) section.blocks.insert(section.blocks.begin(), std::move(graph));
  return section;
}

Section WorstNodeSection(const FaultRecords& records, const FaultStudy& study) {
  struct Totals {
    std::size_t incidents = 0;
    std::size_t devices = 0;
    std::size_t jobs = 0;
    double lost_h = 0;
  };
  std::map<std::string, Totals> hosts;
  for (const faults::FaultyDevice& device : study.faulty_devices) {
    ++hosts[records.log.devices[device.device].host].devices;
    for (const std::size_t i : device.incidents)
      ++hosts[records.log.devices[study.incidents[i].cause.device].host].incidents;
  }
  for (const faults::KilledJob& killed : study.killed_jobs) {
    Totals& totals = hosts[records.log.devices[study.incidents[killed.incident].cause.device].host];
    ++totals.jobs;
    totals.lost_h += killed.gpu_hours_lost.value_or(0);
  }
  std::vector<std::pair<std::string, Totals>> worst(hosts.begin(), hosts.end());
  std::ranges::stable_sort(worst, std::greater(), [](const auto& host) { return host.second.incidents; });
  Table table{.columns = {{"Host"}, {"Incidents", 0}, {"GPUs at fault", 0}, {"Jobs killed", 0}, {"GPU-hours lost", 1}}};
  const bool has_jobs = study.jobs.on_logged_hosts > 0 && !study.clocks_disagree;
  for (const auto& [host, totals] : worst) {
    table.rows.push_back({host, totals.incidents, totals.devices,
                          has_jobs ? report::Value(totals.jobs) : report::Value(),
                          has_jobs ? report::Value(totals.lost_h) : report::Value()});
  }
  return {.id = "worst", .title = "Worst nodes", .blocks = {std::move(table)}, .page_only = true};
}

}  // namespace

std::string DescribeMtbe(const faults::Mtbe& mtbe) {
  if (!mtbe.low_h) return "";
  if (!mtbe.hours) return fmt::format("over {} h", Hours(*mtbe.low_h));
  return fmt::format("{} h ({} to {})", Hours(*mtbe.hours), Hours(*mtbe.low_h), Hours(*mtbe.high_h));
}

std::optional<Section> IncidentSection(const FaultRecords& records, const FaultStudy& study) {
  if (study.incidents.empty()) return std::nullopt;
  const bool dated = study.observation.dated_only;
  report::EventTimeline timeline{
      .title = "Incidents", .x_title = dated ? "" : "Seconds since boot", .x_is_time = dated};
  Table table{
      .columns = {{"When, UTC"}, {"Host"}, {"Address"}, {"First cause"}, {"Chain"}, {"Origin"}, {"NVIDIA's action"}}};
  for (const std::size_t i : LeadingIncidents(study, kIncidentsOnPage)) {
    const faults::Incident& incident = study.incidents[i];
    const LoggedDevice& device = records.log.devices[incident.cause.device];
    const std::string chain = report::DescribeChain(incident.Labels());
    table.rows.push_back(
        {TextOrNull(incident.cause.clock == LogClock::kUtc ? FormatIsoTime(incident.first).substr(0, 19) : ""),
         device.host, device.identity.pci, incident.cause.code.Facts().name, chain, Name(incident.origin),
         Describe(incident.action)});
    if (incident.cause.clock == (dated ? LogClock::kUtc : LogClock::kUptime)) {
      timeline.events.push_back(
          {device.host, std::string(Name(incident.cause.category)), chain, ToSeconds(incident.first)});
    }
  }
  Section section{.id = "incidents", .title = "Incidents", .blocks = {std::move(table)}, .page_only = true};
  if (!timeline.events.empty()) section.blocks.insert(section.blocks.begin(), std::move(timeline));
  if (study.incidents.size() > kIncidentsOnPage)
    section.title += fmt::format(" (the latest {})", WithThousands(kIncidentsOnPage));
  return section;
}

std::vector<Section> FaultSections(const FaultRecords& records, const FaultStudy& study) {
  std::vector<Section> sections;
  if (auto incidents = IncidentSection(records, study))
    sections = {std::move(*incidents), RateSection(study), ChainSection(study)};
  if (!study.groups.groups.empty() && !study.incidents.empty()) sections.push_back(GroupSection(study.groups));
  if (study.months.size() > 1) sections.push_back(MonthSection(study));
  if (!study.faulty_devices.empty()) sections.push_back(WorstNodeSection(records, study));
  if (study.jobs.count > 0) sections.push_back(JobSection(study.jobs));
  return sections;
}

}  // namespace gputriage::views
