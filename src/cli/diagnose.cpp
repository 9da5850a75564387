#include "cli/diagnose.h"

#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/evidence_loader.h"
#include "cli/fault_flags.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/price_flags.h"
#include "cli/prometheus_flags.h"
#include "cli/shard_flags.h"
#include "cli/site_memory.h"
#include "diagnose/diagnose.h"
#include "ingest/telemetry_loader.h"
#include "io/environment.h"
#include "views/card_view.h"
#include "views/diagnose_view.h"
#include "views/diagnosis_page.h"
#include "views/job_story_view.h"

namespace gputriage::cli {

bool IsStale(const Arguments& arguments, const telemetry::Fleet& fleet, Provenance& provenance) {
  constexpr double kFreshS = 900;
  if (arguments.Has("--until") || !ParseDuration(arguments.Text("--since").value_or(""))) return false;
  std::vector<std::string> stale;
  for (const telemetry::HostDigest& host : fleet) {
    const telemetry::Series& rounds = host.gpus.rounds;
    const double allowed_s = rounds.count > 1 ? std::max(kFreshS, rounds.GapLimitS()) : kFreshS;
    if (host.gpus.clock == telemetry::Clock::kUtc && ToSeconds(io::WallTime() - rounds.last_time) > allowed_s)
      stale.push_back(host.host);
  }
  if (!stale.empty()) provenance.warnings.push_back("There is no recent sample from " + ListSome(stale) + ".");
  return !stale.empty();
}

std::optional<diagnose::Evidence> ReadEvidence(const Arguments& arguments, bool with_charts, Provenance& provenance) {
  const FaultOptions fault_options = ReadFaultFlags(arguments);
  const ledger::Prices prices = ReadPriceFlags(arguments);
  using ingest::InputKind;
  if (WroteShard(arguments, {InputKind::kTelemetry, InputKind::kTrace, InputKind::kFaults})) return std::nullopt;
  auto files = FindInputs(arguments, {InputKind::kTelemetry, InputKind::kTrace, InputKind::kFaults}, provenance);
  for (ingest::InputFile& file : files) file.detail.charts = with_charts;
  diagnose::Evidence evidence = LoadEvidence(files, ReadYearFlag(arguments), fault_options, provenance);
  const TimeWindow& window = fault_options.window;
  if (evidence.fleet.empty() && (window.since || window.until) && !OfKind(files, InputKind::kTelemetry).empty())
    provenance.warnings.emplace_back("No GPU reading lies between --since and --until.");
  evidence.prices = prices;
  evidence.wants_postings = !prices.per_gpu_hour_by_model.empty();  // they show which models there are
  if (const auto name = arguments.Text("--scheduler"))
    evidence.scheduler = *name == "slurm" ? Scheduler::kSlurm : Scheduler::kKubernetes;
  if (evidence.Empty()) ingest::FailNoTelemetry(provenance, files);
  return evidence;
}

namespace {

int PresentCard(const Arguments& arguments, const Output& output, SiteMemory& memory) {
  if (arguments.Has("--job")) throw UsageError("--job and --gpu each tell one story. Choose one.");
  memory.OnlyConsultHistory();
  Provenance provenance;
  std::optional<diagnose::Evidence> evidence;
  diagnose::Diagnosis diagnosis;
  if (memory.IsAllThereIs()) {
    diagnosis.findings = memory.OpenFindings();
  } else {
    evidence = ReadEvidence(arguments, false, provenance);
    diagnosis = memory.Diagnose(evidence.value());
  }
  const history::CardRecord card = ReadCardRecord(memory.History(), arguments.Text("--gpu").value_or(""));
  report::View view = views::CardView(card, std::move(diagnosis.findings), diagnosis.checks);
  view.provenance.Prepend(provenance);
  // It shows only one card, so it commits nothing: what is new elsewhere would never be told.
  return output.Present(view, diagnosis.conclusive);
}

}  // namespace

int DiagnoseAndPresent(const Arguments& arguments, const std::vector<std::string>& preface) {
  const Output output(arguments);
  SiteMemory memory(arguments);
  if (arguments.Has("--gpu") && !arguments.Has("--shard")) return PresentCard(arguments, output, memory);
  if (memory.IsAllThereIs())
    throw UsageError("diagnose needs logs. A history alone answers diagnose --gpu, and usage.");
  Provenance provenance;
  std::optional<diagnose::Evidence> read = ReadEvidence(arguments, output.WantsPage(), provenance);
  if (!read) return 0;
  diagnose::Evidence& evidence = *read;

  std::optional<diagnose::JobStory> story;
  if (const auto id = arguments.Text("--job")) story = diagnose::RequireJob(evidence, *id);
  diagnose::Diagnosis diagnosis = memory.Diagnose(evidence, story ? story->runs : std::vector<std::uint32_t>());
  WarnOfModelPrices(evidence.prices, diagnosis.books, provenance);
  memory.NoteSilences(diagnosis.findings, provenance);
  memory.NoteSilentHosts(provenance);
  if (story) {
    NarrowToJob(evidence, *story, diagnosis);
    AddSuspects(evidence, diagnosis.cluster, *story);
  }
  report::View view = views::DiagnoseView(evidence, diagnosis, output.WantsPage() && !story);
  if (output.WantsCsv()) view.csv = views::FindingsTable(diagnosis.findings);
  if (story) views::TellJobStory(evidence, diagnosis, *story, view);
  if (story && output.WantsPage()) views::AddJobPage(evidence, diagnosis, *story, view);
  if (view.overview) view.overview->remarks.insert(view.overview->remarks.begin(), preface.begin(), preface.end());
  view.answer.insert(view.answer.begin() + 1, preface.begin(), preface.end());
  memory.TellChanges(view);
  view.provenance.Prepend(provenance);
  return memory.PresentAndCommit(output, view,
                                 diagnosis.conclusive && !IsStale(arguments, evidence.fleet, view.provenance));
}

std::vector<FlagGroup> WithEvidenceFlags(std::vector<FlagGroup> own) {
  FlagGroup site{"Site", PriceFlags()};
  site.flags.push_back({"--scheduler", takes::OneOf({"slurm", "kubernetes"}),
                        "Whose commands to suggest. Default: each node's own, else slurm."});
  own.insert(own.end(), {std::move(site), SiteMemoryFlags(), FleetFlags(), TelemetryInputFlags(), PrometheusFlags(),
                         ShardFlags()});
  return own;
}

Command DiagnoseCommand() {
  const Flag job{"--job", takes::Text("ID"), "Tell this job's story, with only the findings that concern it."};
  const Flag gpu{"--gpu", takes::Text("UUID|SERIAL|HOST:INDEX"), "Give this card's record, to send to a vendor."};
  return {"diagnose",
          "Finds what is wrong, what it costs and what to do first, from whatever logs it is given.",
          "PATH...",
          {"gputriage diagnose logs/ --html report.html", "gputriage diagnose logs/ --since 1h --fail-on critical"},
          WithEvidenceFlags({OutputFlags(true), {"One job or card", {job, gpu}}}),
          [](const Arguments& arguments) { return DiagnoseAndPresent(arguments, {}); }};
}

}  // namespace gputriage::cli
