#include "ledger/books.h"

#include <algorithm>
#include <limits>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "base/parallel.h"
#include "ledger/booking_rules.h"

namespace gputriage::ledger {
namespace {

constexpr TimeNs kFarNs = std::numeric_limits<TimeNs>::max() / 2;

// What one finding's claims won.
struct Winnings {
  double inside_s = 0;
  double outside_s = 0;
  double joules = 0;
  double money = 0;
  double metered_s = 0;
  double drawing_s = 0;  // of a GPU that was not dead
};

struct MachineBooks {
  Tally total;
  GpuTime time;
  std::map<std::uint32_t, RunUsage> runs;
  std::map<std::tuple<std::string_view, std::optional<std::uint32_t>, std::size_t>, Posting> postings;
  std::map<std::size_t, Winnings> winnings;
  std::optional<Interval> outside_losses;
};

TimeNs StartOfDay(TimeNs time) { return time - (time % kNsPerDay + kNsPerDay) % kNsPerDay; }

class MachineBooker {
 public:
  MachineBooker(const Machine& machine, const Interval& period, std::optional<Interval> recorded,
                std::span<const TimeNs> cuts, const BookingOptions& options)
      : machine_(machine),
        period_(period),
        recorded_(recorded),
        cuts_(cuts),
        options_(options),
        pace_s_(machine.digest != nullptr ? PaceS(machine.Track()) : 0) {}

  void StartSlot(std::size_t slot) {
    model_ = machine_.model;
    if (machine_.slots.Count() > 0) {
      const std::string& logged = machine_.Track()
                                      .devices[machine_.slots.cards[std::min(slot, machine_.slots.Count() - 1)].back()]
                                      .identity.model;
      if (!logged.empty()) model_ = logged;
    }
    prices_ = options_.prices.For(model_);
  }

  void Add(const Stretch& stretch) {
    Tally tally;
    for (std::size_t doing = 0; doing < kDoingCount; ++doing) {
      if (stretch.seconds[doing] > 0) Divide(stretch, static_cast<Doing>(doing), tally);
    }
    if (period_.Contains(stretch.when.from)) {
      books_.total.Add(tally);
      books_.time.Add(stretch.time);
      if (options_.keeps_postings) Post(stretch, tally);
    }
    if (!stretch.tenancy) return;
    RunUsage& run = books_.runs[stretch.tenancy->run];
    if (!HolderOf(stretch)) {
      run.unknown_s += tally.TotalS();
      return;
    }
    if (stretch.time.seen_s > 0) {
      run.holding = std::max(run.holding, stretch.tenancy->holding);
      run.resolution_s = pace_s_;
    }
    run.tally.Add(tally);
    run.time.Add(stretch.time);
  }

  MachineBooks Finish() && { return std::move(books_); }

 private:
  void Post(const Stretch& stretch, const Tally& tally) {
    const bool is_dated = machine_.slots.Count() == 0 || machine_.HasDatedTelemetry();
    const auto part = static_cast<std::size_t>(std::ranges::upper_bound(cuts_, stretch.when.from) - cuts_.begin());
    Posting& posting = books_.postings[{model_, HolderOf(stretch), part}];
    posting.model = model_;
    posting.run = HolderOf(stretch);
    if (is_dated) posting.when = {cuts_[part - 1], cuts_[part]};
    posting.tally.Add(tally);
    posting.seen_s += stretch.time.seen_s;
    posting.metered_s += stretch.time.energy_known_s;
  }

  void Divide(const Stretch& stretch, Doing doing, Tally& tally) {
    const double seconds = stretch.seconds[static_cast<std::size_t>(doing)];
    const double joules = stretch.joules[static_cast<std::size_t>(doing)];
    const auto post = [&](LedgerLine line, double share) {
      tally.seconds[static_cast<std::size_t>(line)] += share * seconds;
      tally.joules[static_cast<std::size_t>(line)] += share * joules;
      tally.money[static_cast<std::size_t>(line)] += share * prices_.Of(seconds, joules);
    };
    const LedgerLine line = LineOf(stretch, doing, recorded_);
    const Claimant* claimant = stretch.On(line);
    const double share = line == LedgerLine::kSlowed ? std::clamp(claimant->claim->share, 0.0, 1.0) : 1;
    post(line, share);
    post(doing == Doing::kWork ? LedgerLine::kWorking : LedgerLine::kUnobserved, 1 - share);
    if (claimant == nullptr || line == LedgerLine::kUnobserved) return;
    Winnings& won = books_.winnings[claimant->finding];
    const bool is_inside = period_.Contains(stretch.when.from);
    (is_inside ? won.inside_s : won.outside_s) += share * seconds;
    won.money += share * prices_.Of(seconds, joules);
    if (!is_inside) books_.outside_losses = books_.outside_losses.value_or(stretch.when).Spanning(stretch.when);
    if (line == LedgerLine::kDown && claimant->claim->slot) return;
    won.joules += share * joules;
    won.drawing_s += share * seconds;
    won.metered_s += share * seconds * stretch.time.energy_known_s / (stretch.share * stretch.when.DurationS());
  }

  const Machine& machine_;
  Interval period_;
  std::optional<Interval> recorded_;  // when the job records would show any job of this machine
  std::span<const TimeNs> cuts_;      // in order
  const BookingOptions& options_;
  double pace_s_;
  std::string_view model_;
  Prices prices_;
  MachineBooks books_;
};

std::optional<Interval> PeriodOf(const Cluster& cluster, const JobTable& jobs, const BookingOptions& options) {
  std::optional<Interval> span = cluster.telemetry_span ? cluster.telemetry_span : cluster.jobs_span;
  if (!options.only_runs.empty()) span.reset();
  for (const std::uint32_t run : options.only_runs) {
    if (const auto when = RunOf(jobs.jobs[run])) span = span.value_or(*when).Spanning(*when);
  }
  if (!span) return std::nullopt;
  const Interval asked{options.window.since.value_or(span->from), options.window.until.value_or(span->until)};
  const Interval period = options.only_runs.empty() ? asked : asked.Within(*span);
  return Interval{period.from, std::max(period.from, period.until)};
}

MachineBooks BookMachine(const Cluster& cluster, const Machine& machine, std::optional<Interval> period,
                         const BookingOptions& options, std::span<const Claimant> claimants) {
  Interval whole{options.window.since.value_or(-kFarNs), options.window.until.value_or(kFarNs)};
  // A log without dates has its own time, which no record shares.
  const bool is_undated = machine.slots.Count() > 0 && !machine.HasDatedTelemetry();
  if (is_undated)
    period = whole = machine.Track().clock == telemetry::Clock::kNone ? Interval() : machine.Track().Whole();
  if (machine.slot_count == 0 || !period) return {};
  const std::optional<Interval> recorded = !machine.has_records || is_undated ? std::nullopt : cluster.jobs_span;
  std::vector<TimeNs> cuts = {period->from, period->until};
  if (recorded) cuts.insert(cuts.end(), {recorded->from, recorded->until});
  for (TimeNs day = StartOfDay(period->from); options.keeps_postings && day < period->until; day += kNsPerDay)
    cuts.push_back(day);
  if (options.cuts_of) {
    std::ranges::copy(options.cuts_of(machine.name, *period), std::back_inserter(cuts));
    // What lies beyond a host's readings may come with a later run's.
    for (const TimeNs end : machine.HasDatedTelemetry()
                                ? std::vector{machine.Track().Whole().from, machine.Track().Whole().until}
                                : std::vector<TimeNs>()) {
      if (period->Widened(-kNsPerHour / 6).Contains(end)) cuts.push_back(end);
    }
  }
  std::ranges::sort(cuts);
  MachineBooker booker(machine, *period, recorded, cuts, options);
  std::size_t slot = 0;
  for (const std::vector<Stretch>& stretches : MeasureStretches(machine, whole, cuts, claimants)) {
    booker.StartSlot(slot++);
    for (const Stretch& stretch : stretches) {
      const bool is_wanted = options.only_runs.empty() ||
                             (stretch.tenancy && std::ranges::count(options.only_runs, stretch.tenancy->run) > 0);
      if (is_wanted) booker.Add(stretch);
    }
  }
  return std::move(booker).Finish();
}

void SetCost(Finding& finding, const Winnings& won) {
  constexpr double kLeastMeteredShare = 0.9;
  finding.gpu_hours_outside_period += won.outside_s / kSecondsPerHour;
  finding.gpu_hours_lost = finding.gpu_hours_lost.value_or(0) + (won.inside_s + won.outside_s) / kSecondsPerHour;
  if (won.drawing_s > 0 && won.metered_s >= kLeastMeteredShare * won.drawing_s)
    finding.kwh_lost = won.joules / kJoulesPerKwh;
}

}  // namespace

std::optional<double> RunUsage::Coverage() const {
  if (!gpu_hours || *gpu_hours <= 0) return std::nullopt;
  return std::min(1.0, time.seen_s / kSecondsPerHour / *gpu_hours);
}

Books Book(const Cluster& cluster, const JobTable& jobs, const BookingOptions& options,
           std::vector<Finding>& findings) {
  Books books{.period = PeriodOf(cluster, jobs, options), .runs = std::vector<RunUsage>(jobs.jobs.size())};
  const std::vector<std::vector<Claimant>> claimants = ClaimantsByMachine(cluster, jobs, findings);
  std::vector<Winnings> winnings(findings.size());
  std::vector<MachineBooks> open(4 * ThreadCount());
  std::vector<std::size_t> numbers(open.size());
  std::size_t next = 0;
  const auto add = [&](std::size_t place) {
    const MachineBooks& own = open[place];
    books.total.Add(own.total);
    books.time.Add(own.time);
    for (const auto& [key, posting] : own.postings)
      books.postings.emplace_back(posting).machine = static_cast<std::uint32_t>(numbers[place]);
    if (own.outside_losses)
      books.outside_losses = books.outside_losses.value_or(*own.outside_losses).Spanning(*own.outside_losses);
    for (const auto& [number, part] : own.runs) {
      RunUsage& run = books.runs[number];
      run.tally.Add(part.tally);
      run.time.Add(part.time);
      run.holding = std::max(run.holding, part.holding);
      run.unknown_s += part.unknown_s;
      run.resolution_s = std::max(run.resolution_s, part.resolution_s);
    }
    for (const auto& [finding, part] : own.winnings) {
      for (const auto amount : {&Winnings::inside_s, &Winnings::outside_s, &Winnings::joules, &Winnings::money,
                                &Winnings::metered_s, &Winnings::drawing_s})
        winnings[finding].*amount += part.*amount;
    }
  };
  OrderedPipeline(
      open.size(), [&](std::size_t place) { return (numbers[place] = next++) < cluster.machines.size(); },
      [&](std::size_t place) {
        open[place] =
            BookMachine(cluster, cluster.machines[numbers[place]], books.period, options, claimants[numbers[place]]);
      },
      add);

  for (const Machine& machine : cluster.machines) {
    books.slots += machine.slot_count;
    books.is_exact = books.is_exact && (machine.digest == nullptr || machine.Track().log_resolution_s == 0);
  }
  const Interval window{options.window.since.value_or(-kFarNs), options.window.until.value_or(kFarNs)};
  for (std::size_t run = 0; run < jobs.jobs.size(); ++run) {
    const Allocation& job = jobs.jobs[run];
    if (const auto when = RunOf(job); when && job.gpus > 0)
      books.runs[run].gpu_hours = *job.gpus * job.card_share * when->Within(window).Hours();
  }
  for (std::size_t i = 0; i < findings.size(); ++i) {
    // What a finding knew without claims, such as a trace's own loss, has no place in the ledger.
    const double unbooked_h = findings[i].gpu_hours_outside_period = findings[i].gpu_hours_lost.value_or(0);
    if (winnings[i].inside_s + winnings[i].outside_s > 0) SetCost(findings[i], winnings[i]);
    if (findings[i].gpu_hours_lost && !options.prices.Empty())
      findings[i].cost = winnings[i].money + options.prices.Of(unbooked_h * kSecondsPerHour, 0);
  }
  return books;
}

}  // namespace gputriage::ledger
