#include "cli/evidence_loader.h"

#include <algorithm>
#include <functional>
#include <set>

#include "cli/holders.h"
#include "cli/host_loads.h"
#include "clocks/alignment.h"
#include "diagnose/faults/fault_findings.h"
#include "diagnose/faults/gpu_holders.h"
#include "ingest/fault_loader.h"
#include "ingest/telemetry_loader.h"
#include "ingest/trace_loader.h"
#include "views/clock_notes.h"

namespace gputriage::cli {
namespace {

using clocks::Movable;
using clocks::Source;
using ingest::InputFile;
using ingest::InputKind;

// A wrong zone puts the wrong records inside --since and --until, and a short window holds few edges.
constexpr TimeNs kSurveyMarginNs = 3 * kNsPerDay;

std::optional<Source> SourceOf(const InputFile& file) {
  const std::string_view format = file.format->name;
  if (file.format->kind == InputKind::kTelemetry) return Source::kTelemetry;
  if (ingest::IsFromKubernetes(file)) return Source::kJobs;
  if (format == ingest::kKernelLogFormat) return Source::kLogs;
  if (format == ingest::kSacctJsonFormat || format == ingest::kScontrolJobsFormat || format == ingest::kJobLinesFormat)
    return Source::kJobs;
  if (format == ingest::kSacctFormat || format == ingest::kNodeEventsFormat || format == ingest::kHistoryCsvFormat ||
      format == ingest::kHistoryJsonFormat)
    return Source::kJobs;
  return std::nullopt;
}

// What the files hold, under the zones that they have been given so far.
struct DatedReading {
  std::vector<InputFile> files;
  std::optional<int> year;
  telemetry::Run run;
  FaultRecords records;
  Provenance telemetry_notes;
  Provenance fault_notes;
  // Whose records stand for the jobs. The two are compared in turn, as Slurm's times may lack a zone and pods' do not.
  Scheduler scheduler = Scheduler::kSlurm;

  bool IsOf(const InputFile& file, Source source) const {
    return SourceOf(file) == source &&
           (source != Source::kJobs || ingest::IsFromKubernetes(file) == (scheduler == Scheduler::kKubernetes));
  }

  // The fault records are read after the telemetry each time, because that unites the hosts' names.
  void Read(bool with_telemetry) {
    records = {};
    if (with_telemetry) {
      run = {};
      telemetry_notes = {};
      run = ingest::LoadRun(OfKind(files, InputKind::kTelemetry), telemetry_notes);
    }
    fault_notes = {};
    records = ingest::LoadFaultRecords(files, year, fault_notes, &run.hosts);
  }

  // The positions of the source's files whose times were taken as UTC.
  std::vector<std::size_t> Zoneless(Source source) const {
    std::set<std::string_view> names;
    for (const InputRecord& input : (source == Source::kTelemetry ? telemetry_notes : fault_notes).inputs) {
      if (input.assumed_utc) names.insert(input.path);
    }
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < files.size(); ++i) {
      if (IsOf(files[i], source) && names.contains(files[i].name)) places.push_back(i);
    }
    return places;
  }

  std::size_t FileCount(Source source) const {
    return static_cast<std::size_t>(
        std::ranges::count_if(files, [&](const InputFile& file) { return IsOf(file, source); }));
  }

  clocks::BySource<Movable> Movables() const {
    clocks::BySource<Movable> movable;
    for (const Source source : clocks::kSources) {
      const std::size_t count = Zoneless(source).size();
      if (count > 0) movable[source] = count == FileCount(source) ? Movable::kAll : Movable::kSome;
    }
    return movable;
  }

  clocks::Alignment Align(const clocks::BySource<Movable>& movable, const std::optional<TimeZone>& found = {}) const {
    const auto is_foreign = [&](const auto& record) { return record.scheduler != scheduler; };
    if (std::ranges::none_of(records.jobs.jobs, is_foreign) &&
        std::ranges::none_of(records.history.outages, is_foreign))
      return clocks::Align(records, HostLoads(run.hosts, records), movable, found);
    FaultRecords own = records;
    std::erase_if(own.jobs.jobs, is_foreign);
    std::erase_if(own.history.outages, is_foreign);
    return clocks::Align(own, HostLoads(run.hosts, own), movable, found);
  }

  void Rezone(Source source, const std::vector<std::size_t>& places, const std::optional<TimeZone>& zone) {
    for (const std::size_t i : places) files[i].options.zone = zone;
    Read(source == Source::kTelemetry);
  }
};

struct Move {
  clocks::Shift shift;
  std::vector<std::size_t> places;  // of the files
};

struct Settlement {
  std::vector<Move> moves;
  std::vector<clocks::Disagreement> disagreements;
  bool jobs_unchecked = false;
};

bool Undone(const clocks::Shift& shift, const clocks::Disagreement& left) {
  return left.cause != clocks::Disagreement::Cause::kThroughThird &&
         std::ranges::any_of(shift.against, [&](Source other) { return left.Between(shift.source, other); });
}

// Moves one source at a time, each at most once. A move that leaves its own disagreement standing is taken back.
Settlement Settle(DatedReading& reading, clocks::Alignment alignment) {
  Settlement settlement;
  clocks::BySource<Movable> movable = reading.Movables();
  std::optional<TimeZone> found;
  bool took_back = false;
  while (alignment.shift) {
    Move move{*alignment.shift, reading.Zoneless(alignment.shift->source)};
    const clocks::Shift& shift = move.shift;
    movable[shift.source] = Movable::kNone;
    reading.Rezone(shift.source, move.places, shift.fit.zone);
    alignment = reading.Align(movable, shift.fit.zone);
    if (alignment.shift ||
        std::ranges::none_of(alignment.disagreements, [&](const auto& left) { return Undone(shift, left); })) {
      found = shift.fit.zone;
      settlement.moves.push_back(std::move(move));
    } else {
      took_back = true;
      reading.Rezone(shift.source, move.places, std::nullopt);
      alignment = reading.Align(movable, found);
    }
  }
  settlement.jobs_unchecked = alignment.jobs_unchecked;
  settlement.disagreements = std::move(alignment.disagreements);
  for (clocks::Disagreement& left : settlement.disagreements) {
    if (took_back && left.cause == clocks::Disagreement::Cause::kNothingMayMove)
      left.cause = clocks::Disagreement::Cause::kNoClearZone;
  }
  return settlement;
}

// Shards and servers keep the window that they were made with.
DatedReading Survey(const DatedReading& reading) {
  DatedReading survey{.files = reading.files, .year = reading.year, .scheduler = reading.scheduler};
  const bool fixed = std::ranges::any_of(
      survey.files, [](const InputFile& file) { return ingest::IsShard(file) || file.format->detect == nullptr; });
  for (InputFile& file : survey.files) {
    if (fixed && SourceOf(file) == Source::kTelemetry) continue;
    TimeWindow& window = file.options.window;
    if (window.since) *window.since -= kSurveyMarginNs;
    if (window.until) *window.until += kSurveyMarginNs;
  }
  if (fixed) {
    survey.run = reading.run;
    survey.telemetry_notes = reading.telemetry_notes;
  }
  survey.Read(!fixed);
  return survey;
}

Settlement LineUp(DatedReading& reading, const TimeWindow& window) {
  if (std::ranges::count_if(clocks::kSources, [&](Source source) { return reading.FileCount(source) > 0; }) < 2)
    return {};
  clocks::Alignment alignment = reading.Align(reading.Movables());
  if (!(window.since || window.until) || (alignment.confirmed && !alignment.shift))
    return Settle(reading, std::move(alignment));
  Settlement settlement;
  {
    DatedReading survey = Survey(reading);
    settlement = Settle(survey, survey.Align(survey.Movables()));
  }
  for (const Move& move : settlement.moves) reading.Rezone(move.shift.source, move.places, move.shift.fit.zone);
  return settlement;
}

// Pods come first: what they have dated is then a known clock for Slurm's records.
Settlement LineUpSchedulers(DatedReading& reading, const TimeWindow& window) {
  if (std::ranges::none_of(reading.files, ingest::IsFromKubernetes)) return LineUp(reading, window);
  reading.scheduler = Scheduler::kKubernetes;
  Settlement settlement = LineUp(reading, window);
  reading.scheduler = Scheduler::kSlurm;
  if (reading.FileCount(Source::kJobs) == 0) return settlement;
  Settlement later = LineUp(reading, window);
  settlement.jobs_unchecked |= later.jobs_unchecked;
  std::ranges::move(later.moves, std::back_inserter(settlement.moves));
  std::erase_if(settlement.disagreements,
                [](const clocks::Disagreement& left) { return left.Between(Source::kLogs, Source::kTelemetry); });
  std::ranges::move(later.disagreements, std::back_inserter(settlement.disagreements));
  return settlement;
}

void AppendNotes(Provenance later, Provenance& provenance) {
  later.Prepend(provenance);
  provenance = std::move(later);
}

}  // namespace

diagnose::Evidence LoadEvidence(const std::vector<InputFile>& files, std::optional<int> year,
                                const FaultOptions& options, Provenance& provenance, TelemetryUse use) {
  DatedReading reading{.files = files, .year = year};
  reading.Read(true);
  const Settlement settlement = LineUpSchedulers(reading, options.window);

  diagnose::Evidence evidence{.fleet = std::move(reading.run.hosts), .facts = std::move(reading.run.facts)};
  AppendNotes(std::move(reading.telemetry_notes), provenance);
  evidence.traced_jobs = ingest::AnalyseTraces(OfKind(files, InputKind::kTrace), {}, provenance);
  std::erase_if(evidence.traced_jobs,
                [&](const stragglers::JobAnalysis& job) { return job.start && !options.window.Contains(*job.start); });
  evidence.records = std::move(reading.records);
  AppendNotes(std::move(reading.fault_notes), provenance);

  for (const Move& move : settlement.moves) {
    std::vector<std::string> names;
    names.reserve(move.places.size());
    for (const std::size_t i : move.places) names.push_back(files[i].name);
    provenance.assumptions.insert(provenance.assumptions.begin(), views::DescribeShift(move.shift, names));
  }
  if (settlement.jobs_unchecked) views::NoteUncheckedJobs(provenance);
  diagnose::ClockDisagreements& disagree = evidence.clocks_disagree;
  for (const clocks::Disagreement& left : settlement.disagreements) {
    views::NoteDisagreement(left, provenance);
    disagree.jobs_and_telemetry |= left.Between(Source::kJobs, Source::kTelemetry);
    disagree.jobs_and_logs |= left.Between(Source::kJobs, Source::kLogs);
    disagree.logs_and_telemetry |= left.Between(Source::kLogs, Source::kTelemetry);
  }
  evidence.is_complete = provenance.unexamined.empty();
  evidence.window = options.window;
  const std::size_t recorded = evidence.records.jobs.jobs.size();
  SettleHolders(files, evidence, provenance);
  if (use == TelemetryUse::kAll) {
    diagnose::AddGaugeEvents(evidence.fleet, evidence.records);
  } else {
    evidence.records.jobs.jobs.resize(recorded);
  }
  diagnose::GpuHolders holders(evidence.fleet, evidence.records, !disagree.jobs_and_telemetry);
  evidence.faults = faults::StudyFaults(evidence.records, options, disagree.jobs_and_logs,
                                        std::bind_front(&diagnose::GpuHolders::Find, &holders));
  NoteDoubtfulBlame(evidence, provenance);
  return evidence;
}

}  // namespace gputriage::cli
