#include "views/card_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "model/metrics.h"
#include "report/wording.h"
#include "views/diagnose_view.h"

namespace gputriage::views {
namespace {

using history::CardRecord;
using report::Object;
using report::TextOrNull;
using report::Value;

struct Criterion {
  Metric metric;
  std::string_view what;
  std::optional<double> limit;  // at which NVIDIA's published policy lets the card be returned
};

// From NVIDIA's "GPU Memory Error Management" and "Dynamic Page Retirement".
constexpr auto kCriteria = std::to_array<Criterion>({
    {Metric::kRemapFailed, "Row remapping failure flag", 1},
    {Metric::kBeyondRepair, "SRAM threshold or unrepairable memory flag", 1},
    {Metric::kUncorrectedRemaps, "Rows remapped for uncorrectable errors", 512},
    {Metric::kRetiredPages, "Retired pages, before Ampere", 60},
    {Metric::kEccUncorrected, "Uncorrectable ECC errors", std::nullopt},
    {Metric::kEccCorrected, "Corrected ECC errors", std::nullopt},
});

struct Reading {
  const Criterion* criterion;
  std::optional<CardRecord::Counter> counter;

  std::optional<bool> IsMet() const {
    return counter && criterion->limit ? std::optional(counter->value >= *criterion->limit) : std::nullopt;
  }
};

std::vector<Reading> ReadingsOf(const CardRecord& card) {
  std::vector<Reading> readings;
  readings.reserve(kCriteria.size());
  for (const Criterion& criterion : kCriteria) {
    const auto counter = card.counters.find(kMetricInfo[Index(criterion.metric)].name);
    readings.push_back({&criterion, counter != card.counters.end() ? std::optional(counter->second) : std::nullopt});
  }
  return readings;
}

std::string SlotName(const CardRecord::Place& place) { return report::PlaceOf(place.host, place.slot); }

double UnusableH(const CardRecord& card) {
  return std::accumulate(card.outages.begin(), card.outages.end(), 0.0,
                         [](double sum_h, const Interval& when) { return sum_h + when.Hours(); });
}

// The slots in which it had incidents that count against a card.
std::vector<std::string> FailingSlots(const CardRecord& card) {
  std::vector<std::string> slots;
  for (const CardRecord::Incident& incident : card.incidents) {
    if (incident.counts_against_card && std::ranges::count(slots, SlotName(incident.place)) == 0)
      slots.push_back(SlotName(incident.place));
  }
  return slots;
}

std::string IdentitySentence(const CardRecord& card) {
  const GpuIdentity& gpu = card.identity;
  const std::string place = card.seats.empty() ? "" : SlotName(card.seats.back());
  if (gpu.uuid.empty() && gpu.serial.empty())
    return fmt::format(
        "The evidence has no UUID or serial number for {}, so this is the record of that slot, whichever cards sat in "
        "it.",
        place);
  std::vector<std::string> names = {gpu.model, gpu.serial.empty() ? "" : "serial number " + gpu.serial, gpu.uuid};
  std::erase(names, "");
  return fmt::format("{}, last seen as {}.", Join(names, ", "), place);
}

std::vector<std::string> CardSentences(const CardRecord& card) {
  std::vector<std::string> sentences = {IdentitySentence(card)};
  sentences.push_back(card.incidents.empty() ? "The evidence shows no incident of it."
                                             : fmt::format("It had {}.", Count(card.incidents.size(), "incident")));
  if (const std::vector<std::string> slots = FailingSlots(card); slots.size() > 1) {
    sentences.back() +=
        fmt::format(" It failed in {}, so the fault followed the card and is not that of a slot.", ListSome(slots, 8));
  } else if (std::ranges::any_of(card.incidents, &CardRecord::Incident::others_in_its_slot)) {
    sentences.back() += " Another card failed in the same slot, so the slot may be at fault.";
  }
  if (!card.outages.empty())
    sentences.push_back(fmt::format("It was unusable for {} hours.", report::Amount(UnusableH(card))));
  if (!card.killed_jobs.empty())
    sentences.push_back(fmt::format("It killed {}.", Count(card.killed_jobs.size(), "job")));
  std::vector<std::string> met;
  bool has_flag = false;
  for (const Reading& reading : ReadingsOf(card)) {
    if (reading.IsMet().value_or(false)) met.emplace_back(reading.criterion->what);
    has_flag = has_flag || (reading.counter && reading.criterion->metric == Metric::kRemapFailed);
  }
  const bool logs_failed_remap = std::ranges::any_of(
      card.incidents, [](const CardRecord::Incident& incident) { return Contains(incident.codes + ",", "Xid 64,"); });
  sentences.push_back(
      !met.empty()
          ? fmt::format("It meets NVIDIA's criteria for replacement, once the field diagnostic confirms it: {}.",
                        Join(met, "; "))
      : logs_failed_remap ? "Its log shows a row that could not be remapped (Xid 64). Add nvidia-smi -q -x, whose "
                            "failure flag is NVIDIA's criterion for replacement."
      : has_flag
          ? "Its counters meet none of NVIDIA's memory criteria for replacement. Those do not cover other faults."
          : "The evidence lacks the counters by which NVIDIA judges a replacement. Add the output of nvidia-smi -q "
            "-x.");
  return sentences;
}

Object PlaceFigures(const CardRecord::Place& place) {
  return {{"host", place.host},
          {"gpu", place.slot.index},
          {"pci", TextOrNull(place.slot.pci)},
          {"first_seen", place.when ? report::TimeOrNull(place.when->from) : Value()},
          {"last_seen", place.when ? report::TimeOrNull(place.when->until) : Value()}};
}

Object CardFigures(const CardRecord& card) {
  const auto incident_figures = [](const CardRecord::Incident& incident) {
    Object figures = PlaceFigures(incident.place);
    const std::vector<std::string_view> lines =
        incident.lines.empty() ? std::vector<std::string_view>() : Split(incident.lines, '\n');
    figures.insert(figures.end(), {{"codes", incident.codes}, {"name", incident.name}, {"lines", lines}});
    return figures;
  };
  const auto counter_figures = [](const Reading& reading) {
    return Object{{"name", kMetricInfo[Index(reading.criterion->metric)].name},
                  {"value", reading.counter ? Value(reading.counter->value) : Value()},
                  {"replace_at", reading.criterion->limit},
                  {"met", reading.IsMet()}};
  };
  const auto job_figures = [](const CardRecord::KilledJob& job) {
    return Object{{"id", job.id}, {"at", FormatIsoTime(job.time)}, {"gpu_hours_lost", job.gpu_hours_lost}};
  };
  return {{"uuid", TextOrNull(card.identity.uuid)},
          {"serial", TextOrNull(card.identity.serial)},
          {"model", TextOrNull(card.identity.model)},
          {"slots", report::ArrayOf(card.seats, PlaceFigures)},
          {"incidents", report::ArrayOf(card.incidents, incident_figures)},
          {"followed_the_card", FailingSlots(card).size() > 1},
          {"counters", report::ArrayOf(ReadingsOf(card), counter_figures)},
          {"unusable_hours", card.outages.empty() && !card.incidents.empty() ? Value() : Value(UnusableH(card))},
          {"killed_jobs", report::ArrayOf(card.killed_jobs, job_figures)}};
}

std::vector<report::Section> CardSections(const CardRecord& card) {
  constexpr std::size_t kAllRows = std::numeric_limits<std::size_t>::max();
  report::Table slots{.columns = {{"Slot"}, {"PCI address"}, {"Seen there"}}, .terminal_rows = kAllRows};
  for (const CardRecord::Place& seat : card.seats)
    slots.rows.push_back(
        {SlotName(seat), TextOrNull(seat.slot.pci), seat.when ? Value(report::DescribePeriod(*seat.when)) : Value()});
  std::vector<report::Block> incidents;
  incidents.reserve(card.incidents.size());
  for (const CardRecord::Incident& incident : card.incidents) {
    incidents.emplace_back(report::Paragraph{
        fmt::format("{}, {}: {} ({}).\n{}", incident.place.when ? FormatIsoTime(incident.place.when->from) : "Undated",
                    SlotName(incident.place), incident.name, incident.codes, incident.lines)});
  }
  report::Table counters{.columns = {{"Counter"}, {"Value", 0}, {"Replace at", 0}, {"Read at"}}};
  for (const Reading& reading : ReadingsOf(card)) {
    if (reading.counter)
      counters.rows.push_back({reading.criterion->what, reading.counter->value, reading.criterion->limit,
                               report::TimeOrNull(reading.counter->time)});
  }
  report::Table outages{.columns = {{"Unusable"}, {"Hours"}}, .terminal_rows = kAllRows};
  for (const Interval& when : card.outages) outages.rows.push_back({report::DescribePeriod(when), when.Hours()});
  report::Table jobs{.columns = {{"Job"}, {"Died at"}, {"GPU-hours lost"}}, .terminal_rows = kAllRows};
  for (const CardRecord::KilledJob& job : card.killed_jobs)
    jobs.rows.push_back({job.id, FormatIsoTime(job.time), job.gpu_hours_lost});

  std::vector<report::Section> sections;
  const auto add = [&](const char* id, const char* title, bool has_content, std::vector<report::Block> blocks) {
    if (has_content) sections.push_back({.id = id, .title = title, .blocks = std::move(blocks), .leads = true});
  };
  add("card-slots", "Where it sat", !slots.rows.empty(), {slots});
  add("card-incidents", "Its incidents", !card.incidents.empty(), std::move(incidents));
  add("card-counters", "Its counters", !counters.rows.empty(), {counters});
  add("card-outages", "When it was unusable", !outages.rows.empty(), {outages});
  add("card-jobs", "The jobs that it killed", !jobs.rows.empty(), {jobs});
  return sections;
}

bool IsOfCard(const Finding& finding, const CardRecord& card) {
  if (std::ranges::any_of(finding.parts, [&](const Finding& part) { return IsOfCard(part, card); })) return true;
  if (!finding.gpu.uuid.empty() && !card.identity.uuid.empty()) return finding.gpu.uuid == card.identity.uuid;
  return !card.seats.empty() && finding.host == card.seats.back().host && finding.gpu.SameGpu(card.seats.back().slot);
}

}  // namespace

report::View CardView(const CardRecord& card, std::vector<Finding> findings, std::vector<Check> checks) {
  report::View view{.command = "gpu", .findings = std::move(findings), .checks = std::move(checks)};
  view.title = !card.identity.serial.empty() ? "GPU " + card.identity.serial
               : card.seats.empty()          ? card.identity.uuid
                                             : SlotName(card.seats.back());
  view.answer = CardSentences(card);
  view.sections = CardSections(card);
  view.data.push_back({"gpu", CardFigures(card)});
  std::erase_if(view.findings, [&](const Finding& finding) { return !IsOfCard(finding, card); });
  // The record is for someone who saw no earlier run.
  for (Finding& finding : view.findings) finding.change.reset();
  // The others would be listed as lacking, or as found in some other card.
  std::erase_if(view.checks, [](const Check& check) {
    return check.status != CheckStatus::kNotChecked || check.name != "gpu_fault";
  });
  view.csv = FindingsTable(view.findings);
  return view;
}

}  // namespace gputriage::views
