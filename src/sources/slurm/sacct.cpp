#include "sources/slurm/sacct.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "base/limits.h"
#include "base/name_map.h"
#include "base/text.h"
#include "io/number.h"
#include "sources/slurm/held_gpus.h"
#include "sources/slurm/host_list.h"
#include "sources/slurm/job_fields.h"
#include "sources/slurm/job_rows.h"
#include "sources/stray_dates.h"
#include "sources/tables/time_cells.h"

namespace gputriage::sources {
namespace {

bool IsSacctHeader(const std::vector<std::string>& names) {
  return io::FindColumn(names, {"jobid", "jobidraw"}) && io::FindColumn(names, {"state"}) &&
         io::FindColumn(names, {"nodelist", "start", "end", "elapsed", "elapsedraw", "exitcode", "alloctres"});
}

bool WasCut(std::string_view cell) { return cell.ends_with('+'); }

bool IsOver(std::string_view state) { return state != "RUNNING" && state != "PENDING" && state != "SUSPENDED"; }

// Elapsed leaves out the time that a job was suspended, so it may fall short of End less Start by this much.
constexpr TimeNs kLongestPause = 30 * kNsPerDay;

bool Lasts(TimeNs start, TimeNs end, double elapsed_s) {
  return std::abs(ToSeconds(end) - ToSeconds(start) - elapsed_s) <= 2;
}

// Replaces a wrong Start or End by the other and the elapsed time, or else forgets it. True if there was one.
bool MendTimes(Allocation& job, std::optional<TimeNs> submit, const StrayDates& strays) {
  bool wrong_start = strays.Has(job.start);
  bool wrong_end = strays.Has(job.end);
  bool agree = false;
  if (job.start && job.end && job.elapsed_s) {
    const double paused_s = ToSeconds(*job.end) - ToSeconds(*job.start) - *job.elapsed_s;
    const bool before_submit = submit && *job.start < *submit - kNsPerDay;
    agree = paused_s > -kSecondsPerDay && paused_s < (before_submit ? kSecondsPerDay : ToSeconds(kLongestPause));
  }
  if (job.start && job.end && !agree && !wrong_start && !wrong_end) {
    wrong_end = submit && *job.start >= *submit && *job.start - *submit < kLongestPause;
    wrong_start = !wrong_end;
  }
  if (!wrong_start && !wrong_end) return false;
  // Slurm works Elapsed out from the same wrong date, or from the present for a job that runs.
  if (job.elapsed_s > ToSeconds(kNsPerYear) || (agree && wrong_start != wrong_end)) job.elapsed_s.reset();
  if (wrong_start) job.start.reset();
  if (wrong_end) job.end.reset();
  if (job.elapsed_s && job.end) job.start = *job.end - FromSeconds(*job.elapsed_s);
  if (job.elapsed_s && job.start && wrong_end) job.end = *job.start + FromSeconds(*job.elapsed_s);
  // A start without an end would pass for a job that still runs.
  if (wrong_end && !job.end && IsOver(job.state)) job.start.reset();
  return true;
}

struct StepDeath {
  std::optional<TimeNs> start;
  std::optional<TimeNs> end;

  // Of a requeued job's runs, the step belongs to the one in which it began.
  bool During(const Allocation& job) const {
    return !start || (job.start && *start >= *job.start && (!job.end || *start <= *job.end));
  }
  void AddTo(Allocation& job) const {
    const std::optional<TimeNs> time = end ? end : job.end;
    if (time) job.step_died = std::min(*time, job.step_died.value_or(*time));
  }
};

class SacctReader {
 public:
  SacctReader(io::Input& input, NamedRows& rows, JobSource source)
      : input_(input), rows_(rows), times_(input), result_{.source = source} {}

  SacctExport Read() && {
    while (rows_.Next()) {
      const std::string_view problem = ReadRow();
      problem.empty() ? input_.CountRecords() : rows_.Skip(problem);
    }
    if (has_steps_ && result_.table.jobs.empty()) {
      input_.Fail(0, "every JobID has a dot, so there are only steps", "",
                  "Export the jobs' own rows too, and keep JobID as text in a spreadsheet.");
    }
    SettleStrayDates();
    ForgetUntrackedGpus();
    WarnOfGaps();
    if (input_.Options().zone) result_.zone = ZoneBasis::kGiven;
    if (input_.Record().assumed_utc) result_.zone = ZoneBasis::kAssumed;
    return std::move(result_);
  }

 private:
  using Column = NamedRows::Column;

  // These return why the row cannot be used, or nothing.
  std::string_view ReadRow() {
    const std::string_view id = WasCut(rows_.Cell(id_)) && raw_id_ ? rows_.Cell(raw_id_) : rows_.Cell(id_);
    if (id.empty() || !IsDigit(id[0]) || Contains(id, "E+")) return "unreadable job id";
    const std::string_view state = ParseJobState(rows_.Cell(state_));
    if (state.empty()) return "unreadable state";
    if (state == "REVOKED") return {};  // under -D, a federation's copy of a job that another cluster ran
    // A cut id can lose its dot, but steps have no partition.
    const bool is_step = Contains(id, ".") || IsStepWithDecimalComma(id) ||
                         (WasCut(id) && (partition_ ? rows_.Cell(partition_).empty() : NamesStep()));
    return is_step || IsStepWithoutItsZero(id) ? ReadStep(id, state) : ReadJob(id, state);
  }

  // 4101,1 after job 4101. Alone, 4,101 has a thousands mark.
  bool IsStepWithDecimalComma(std::string_view id) const {
    const std::vector<Allocation>& jobs = result_.table.jobs;
    return !jobs.empty() && id.starts_with(jobs.back().id) && id.substr(jobs.back().id.size()).starts_with(',');
  }

  // A spreadsheet takes the step 4101.0 for a number and saves 4101. Unlike another run, it starts within its job.
  bool IsStepWithoutItsZero(std::string_view id) {
    const std::vector<Allocation>& jobs = result_.table.jobs;
    if (jobs.empty() || jobs.back().id != id || !jobs.back().start) return false;
    if (cluster_ && std::hash<std::string_view>()(rows_.Cell(cluster_)) != result_.keys.back().cluster) return false;
    const Allocation& job = jobs.back();
    std::optional<TimeNs> start;
    if (!ReadTime(start_, start, job.start) || !start || start < job.start || (job.end && start >= job.end))
      return false;
    const bool is_step =
        partition_ ? rows_.Cell(partition_).empty() : (job.end && start > job.start) || rows_.Cell(name_) != job.name;
    if (is_step)
      input_.Assume("A row with the id of a job that is still running is its step 0, as a spreadsheet saves it.");
    return is_step;
  }

  bool NamesStep() const { return rows_.Cell(name_) == "batch" || rows_.Cell(name_) == "extern"; }

  std::string_view ReadStep(std::string_view id, std::string_view state) {
    has_steps_ = true;
    const bool died = IsNonzeroExit(rows_.Cell(exit_)) || (IsOver(state) && state != "COMPLETED");
    // The extern step only holds the allocation.
    if (!died || Contains(id, ".ex") || rows_.Cell(name_) == "extern") return {};
    StepDeath death;
    if (!ReadTime(start_, death.start) || !ReadTime(end_, death.end, death.start)) return "unreadable time";
    SettleRepeatedHour(death.start, death.end, ReadElapsed());
    const std::string_view job_id = id.substr(0, IsStepWithDecimalComma(id) ? id.rfind(',') : id.find('.'));
    std::vector<Allocation>& jobs = result_.table.jobs;
    if (!jobs.empty() && (jobs.back().id == job_id || WasCut(id)) && death.During(jobs.back())) {
      death.AddTo(jobs.back());
    } else {
      loose_deaths_.emplace(job_id, death);
    }
    return {};
  }

  std::string_view ReadJob(std::string_view id, std::string_view state) {
    Allocation job{.id = std::string(id), .name = std::string(rows_.Cell(name_)), .state = std::string(state)};
    RunKey key{.cluster = cluster_ ? std::hash<std::string_view>()(rows_.Cell(cluster_)) : 0};
    if (!ReadTime(submit_, key.submit) || !ReadTime(start_, job.start, key.submit) ||
        !ReadTime(end_, job.end, job.start)) {
      return "unreadable time";
    }
    job.elapsed_s = ReadElapsed();
    SettleRepeatedHour(job.start, job.end, job.elapsed_s);
    // A greater fall is a wrong date, which SettleStrayDates mends.
    if (job.start && job.end && *job.end < *job.start && *job.end >= *job.start - kLongestPause)
      return "ends before it starts";
    if (!ReadNodes(job)) return "unreadable host list";
    CompleteTimes(job);
    ReadGpus(job, key);
    ReadHeldGpus(job, key);
    ReadOwners(job);
    key.restarts = ParseWhole(rows_.Cell(restarts_));
    job.nonzero_exit = IsNonzeroExit(rows_.Cell(exit_));
    // Only the status: the signal that killed an earlier run stays in a requeued job's DerivedExitCode.
    const std::string_view derived = rows_.Cell(derived_exit_);
    if (IsNonzeroExit(derived.substr(0, derived.find(':')))) with_failed_step_.push_back(result_.table.jobs.size());
    result_.table.jobs.push_back(std::move(job));
    result_.keys.push_back(key);
    return {};
  }

  bool ReadTime(Column column, std::optional<TimeNs>& time, std::optional<TimeNs> earlier = std::nullopt) {
    if (!column) return true;
    const std::string_view cell = rows_.Cell(column);
    if (!times_.Read(cell, rows_.LineNumber(), time, earlier)) return false;
    if (time && !has_seconds_) {
      has_times_ = true;
      has_seconds_ = *time % (60 * kNsPerSecond) != 0 || std::ranges::count(cell, ':') != 1;
    }
    return true;
  }

  std::optional<double> ReadElapsed() const {
    constexpr double kLongestRunS = 1e9;
    const std::string_view raw = rows_.Cell(elapsed_raw_);
    std::optional<double> elapsed_s = elapsed_raw_ ? io::ParseNumber(raw) : ParseElapsed(rows_.Cell(elapsed_));
    // Seconds are whole, so the point in 9.007 marks thousands.
    if (Contains(raw, ".") && !io::ParseInteger(raw)) elapsed_s = io::ParseNumber(std::string(raw) + ",0", true);
    return elapsed_s >= 0 && elapsed_s <= kLongestRunS ? elapsed_s : std::nullopt;
  }

  // In the hour that repeats when clocks go back, the elapsed time tells which of two readings is meant.
  void SettleRepeatedHour(std::optional<TimeNs>& start, std::optional<TimeNs>& end, std::optional<double> elapsed_s) {
    if (!start || !end || !elapsed_s || Lasts(*start, *end, *elapsed_s)) return;
    const Interval starts = times_.Readings(rows_.Cell(start_), rows_.LineNumber());
    const Interval ends = times_.Readings(rows_.Cell(end_), rows_.LineNumber());
    for (const TimeNs from : {starts.from, starts.until}) {
      for (const TimeNs until : {ends.from, ends.until}) {
        if (!Lasts(from, until, *elapsed_s)) continue;
        start = from;
        end = until;
        return;
      }
    }
    // Without the zone, the clock of the end is taken, because errors are matched with that.
    if (*end < *start && Lasts(*start, *end + kNsPerHour, *elapsed_s)) *start -= kNsPerHour;
  }

  void CompleteTimes(Allocation& job) const {
    if (!job.elapsed_s && job.start && job.end >= job.start) job.elapsed_s = ToSeconds(*job.end - *job.start);
    if (!job.elapsed_s) return;
    if (!end_ && job.start && IsOver(job.state)) job.end = *job.start + FromSeconds(*job.elapsed_s);
    if (!start_ && job.end) job.start = *job.end - FromSeconds(*job.elapsed_s);
  }

  void ReadOwners(Allocation& job) {
    const std::string_view raw_id = rows_.Cell(raw_id_);
    if (raw_id != job.id && AllDigits(raw_id)) job.raw_id = raw_id;
    job.user = rows_.Cell(user_);
    job.account = rows_.Cell(account_);
    job.partition = rows_.Cell(partition_);
    if (WasCut(job.user) || WasCut(job.account) || WasCut(job.partition))
      input_.Warn("Some users, accounts or partitions are cut short, and may be mixed up. Export with sacct -P.");
  }

  void ReadHeldGpus(Allocation& job, RunKey& key) {
    if (const std::string_view detail = rows_.Cell(detail_); !detail.empty()) {
      ReadGresDetail(detail, job, result_);
      if (job.gpus > 0) key.shards = 0;
    }
    const std::string_view comment = rows_.Cell(admin_comment_);
    if (job.gpus == 0 || !job.held_gpus.empty() || !comment.starts_with(kJobstatsMark)) return;
    if (!jobstats_.Read(comment, job, result_.table.hosts)) {
      input_.Warn("Some jobstats summaries in AdminComment are cut short or damaged. Export with sacct -P.");
    } else if (!job.held_gpus.empty()) {
      input_.Assume(
          "Jobstats' minor numbers are taken for nvidia-smi's indexes, unless the telemetry shows otherwise.");
    }
  }

  void ReadGpus(Allocation& job, RunKey& key) {
    const std::string_view tres = rows_.Cell(tres_);
    const std::string_view gres = rows_.Cell(gres_);
    // Slurm lists node= after the GPUs.
    if (WasCut(tres) || WasCut(gres) || (rows_.MayBeCutOff(tres_) && !tres.empty() && !Contains(tres, "node="))) {
      input_.Warn("Some AllocTRES cells are cut short, so those jobs' GPUs are unknown. Export with sacct -P.");
      return;
    }
    if (!tres.empty()) job.gpus = GpusInTres(tres);
    if (job.gpus == 0 && SharesGpus(tres)) {
      job.gpus.reset();
      key.shards = ShardsInTres(tres);
      if (rows_.Cell(detail_).empty()) {
        input_.Warn(
            "Some jobs hold shards or MPS shares of a GPU, whose size Slurm does not list. GPU-hours leave them out, "
            "unless `scontrol show job -d` shows the shards of their nodes.");
      }
      return;
    }
    key.has_gpu_type = Contains(tres, "gres/gpu:") || !rows_.Cell(detail_).empty();
    job.card_share = CardShareInTres(tres);
    if (job.card_share < 1 && !std::exchange(saw_mig_, true))
      input_.Assume("A MIG slice counts as its share of the card's compute slices: 1g is a seventh of most cards.");
    if (job.gpus.value_or(0) == 0 && !gres.empty()) {
      job.gpus = GpusInGres(gres);
      input_.Assume("AllocGRES is taken to count the GPUs of the whole job.");
    }
  }

  bool ReadNodes(Allocation& job) {
    const std::string_view failed = rows_.Cell(failed_node_);
    if (failed_node_ && !io::IsMissingCell(failed) && !WasCut(failed)) job.failed_node = HostIndex(std::string(failed));
    const std::string_view list = rows_.Cell(nodes_);
    if (list.empty() || list.starts_with("None") || list == "(null)") return true;
    if (WasCut(list)) {
      input_.Warn("Some NodeList cells are cut short, so those jobs' nodes are unknown. Export with sacct -P.");
      return true;
    }
    if (!ReadHostList(input_, rows_.LineNumber(), list, names_)) return false;
    job.nodes.reserve(names_.size());
    for (const std::string& name : names_) job.nodes.push_back(HostIndex(name));
    return true;
  }

  std::uint32_t HostIndex(const std::string& name) {
    const auto [entry, is_new] = host_index_.try_emplace(name, static_cast<std::uint32_t>(host_index_.size()));
    if (is_new) result_.table.hosts.push_back(name);
    if (host_index_.size() > kMaxGpus)
      input_.Fail(rows_.LineNumber(), "the jobs name more than a million nodes", name, "Check the ranges in NodeList.");
    return entry->second;
  }

  void SettleStrayDates() {
    std::vector<Allocation>& jobs = result_.table.jobs;
    std::vector<TimeNs> times;
    times.reserve(2 * jobs.size());
    for (const Allocation& job : jobs) {
      if (job.start) times.push_back(*job.start);
      if (job.end) times.push_back(*job.end);
    }
    const StrayDates strays(std::move(times));
    std::vector<std::string> mended;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      std::optional<TimeNs>& submit = result_.keys[i].submit;
      if (strays.Has(submit)) submit.reset();
      if (MendTimes(jobs[i], submit, strays)) mended.push_back(jobs[i].id);
    }
    PlaceLooseDeaths();
    for (Allocation& job : jobs) {
      if (strays.Has(job.step_died)) job.step_died = job.end;
    }
    if (mended.empty()) return;
    input_.Warn("A stray Start or End was set aside in " + Count(mended.size(), "job") + ": " +
                Printable(ListSome(mended)) +
                ". It follows from the elapsed time where that is sound, and is unknown otherwise.");
  }

  void PlaceLooseDeaths() {
    std::vector<Allocation>& jobs = result_.table.jobs;
    if (!has_steps_) {
      for (const std::size_t index : with_failed_step_) jobs[index].step_died = jobs[index].end;
    }
    if (loose_deaths_.empty()) return;
    for (Allocation& job : jobs) {
      for (auto [death, end] = loose_deaths_.equal_range(job.id); death != end; ++death) {
        if (death->second.During(job)) death->second.AddTo(job);
      }
    }
  }

  // Slurm records GPUs only when it is told to, and then every job seems to have none.
  void ForgetUntrackedGpus() {
    std::vector<Allocation>& jobs = result_.table.jobs;
    if (std::ranges::any_of(jobs, [](const Allocation& job) { return job.gpus > 0; })) return;
    for (Allocation& job : jobs) job.gpus.reset();
    if (result_.source != JobSource::kAccounting) return;  // a dump may be of one job
    input_.Warn(
        tres_ ? "No job shows a GPU in AllocTRES, so GPU-hours are unknown. Slurm needs AccountingStorageTRES=gres/gpu."
              : "The export has no AllocTRES, so GPU-hours are unknown.");
  }

  void WarnOfGaps() {
    const int times = (start_ ? 1 : 0) + (end_ ? 1 : 0) + (elapsed_ || elapsed_raw_ ? 1 : 0);
    if (!nodes_ || times < 2)
      input_.Warn("Jobs can be matched with errors only when the export has NodeList, Start and End.");
    if (has_times_ && !has_seconds_) {
      input_.Warn(
          "The times have no seconds, as a spreadsheet saves them, so jobs that an error ended may be missed. Use the "
          "original export.");
    }
    if (result_.source != JobSource::kAccounting) return;
    if (const auto id = FindHiddenRequeue(result_)) {
      input_.Warn("Job " + *id +
                  " seems to have been requeued, but only its last run is listed. Export with sacct -D, or runs that a "
                  "failure ended are missed.");
    }
  }

  io::Input& input_;
  NamedRows& rows_;
  TimeCells times_;
  Column id_ = rows_.Find({"jobid", "jobidraw"});
  Column raw_id_ = rows_.Find({"jobidraw"});
  Column name_ = rows_.Find({"jobname"});
  Column state_ = rows_.Find({"state"});
  Column cluster_ = rows_.Find({"cluster"});
  Column partition_ = rows_.Find({"partition"});
  Column exit_ = rows_.Find({"exitcode"});
  Column derived_exit_ = rows_.Find({"derivedexitcode"});
  Column submit_ = rows_.Find({"submit"});
  Column start_ = rows_.Find({"start"});
  Column end_ = rows_.Find({"end"});
  Column elapsed_ = rows_.Find({"elapsed"});
  Column elapsed_raw_ = rows_.Find({"elapsedraw"});
  Column nodes_ = rows_.Find({"nodelist"});
  Column failed_node_ = rows_.Find({"failednode"});
  Column tres_ = rows_.Find({"alloctres"});
  Column gres_ = rows_.Find({"allocgres"});
  Column user_ = rows_.Find({"user"});
  Column account_ = rows_.Find({"account"});
  Column admin_comment_ = rows_.Find({"admincomment"});
  Column restarts_ = rows_.Find({"restarts"});
  Column detail_ = rows_.Find({"gresdetail"});

  SacctExport result_;
  JobstatsReader jobstats_;
  NameNumbers host_index_;
  std::vector<std::string> names_;
  std::unordered_multimap<std::string, StepDeath> loose_deaths_;  // of steps that do not follow their job
  std::vector<std::size_t> with_failed_step_;
  bool has_steps_ = false;
  bool saw_mig_ = false;
  bool has_times_ = false;
  bool has_seconds_ = false;
};

}  // namespace

bool IsSacct(std::string_view head, const io::ReadOptions& options) {
  return DetectListing(head, IsSacctHeader, options.columns).has_value();
}

SacctExport ReadJobRows(io::Input& input, NamedRows& rows, JobSource source) {
  return SacctReader(input, rows, source).Read();
}

SacctExport ReadSacct(io::Input& input) {
  ListingReader rows(input,
                     RequireListing(input, IsSacctHeader,
                                    "Export JobID, State, Start, End and NodeList, or name them with --columns."));
  return ReadJobRows(input, rows, JobSource::kAccounting);
}

}  // namespace gputriage::sources
