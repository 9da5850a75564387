#include "ingest/prometheus_input.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <map>
#include <mutex>
#include <set>

#include "base/text.h"
#include "ingest/prometheus_fetch.h"
#include "ingest/prometheus_plan.h"
#include "ingest/prometheus_pool.h"
#include "ingest/unexamined.h"
#include "io/exposition.h"
#include "sources/dcgm/dcgm_labels.h"
#include "sources/dcgm/dcgm_series.h"

namespace gputriage::ingest {
namespace {

using sources::DcgmField;

constexpr std::size_t kHostsPerQuery = 64;
constexpr std::size_t kMostSteps = 240;
constexpr std::size_t kMostHostSteps = std::size_t{1} << 17;  // held at once: 185 MB at 8 GPUs a host
constexpr const char* kUnnamedHost = "unnamed";

// One metric of one holder or slice of a GPU, in the period that is being read.
struct RowSeries {
  const DcgmField* field = nullptr;
  CardRow row;
  std::size_t first_step = 0;
  std::vector<double> values;  // NaN for a step without one
};

struct GpuPeriod {
  std::vector<Sample> samples;  // of the whole card, by step
  std::vector<RowSeries> rows;
};

// Reads period by period. A period reaches the sink only when it is whole, so that a server's failure ends every host's
// readings at the same time and cannot be taken for a failure of some hosts.
class ServerReader {
 public:
  ServerReader(const PrometheusSource& source, bool is_repeat, io::Input& input, SampleSink& sink)
      : source_(source),
        is_repeat_(is_repeat),
        input_(input),
        sink_(sink),
        client_(source.server, source.http, [this](const std::string& words) { KeepWarning(words); }),
        plan_(PlanQueries(source, client_)),
        start_((source.since + source.step_ns - 1) / source.step_ns * source.step_ns),
        silent_since_(start_),
        silences_{.server = input.Name(), .window_ns = source.until - source.since} {
    // How the label `pod` is read must not depend on which hosts come first, or on which a shard has.
    io::Labels exported;
    for (const std::string& label : plan_.uses) {
      if (label.starts_with("exported_pod")) exported.push_back({label, "any"});
    }
    label_reader_.Read(exported);
  }

  ServerSilences Read() {
    try {
      if (start_ < source_.until) ReadPeriods();
    } catch (const SystemError& error) {
      if (input_.Record().records == 0) throw;
      NotePartial(fmt::format("nothing from {} on was read", FormatIsoTime(start_)), error.what());
    }
    if (!warning_.empty()) NotePartial("readings may be missing", "The server warned: " + warning_ + ".");
    Finish();
    silences_.end = std::min(start_, source_.until);  // earlier where the server failed
    silences_.Add(silent_since_, silences_.end);
    if (!source_.shard && !silences_.Warning().empty()) input_.Warn(silences_.Warning());
    return silences_;
  }

 private:
  void NotePartial(const std::string& what, const std::string& why) {
    // A second reading has no account of its own in which to say so, and a shard that ended early would
    // show its hosts as silent while the others go on.
    if (is_repeat_ || source_.shard)
      throw SystemError(fmt::format("{}: the answer is partial. {}", input_.Name(), why));
    input_.Skip(kPartialAnswer, 0, what);
    input_.Warn(fmt::format("The answer is partial: {}. {}", what, why));
  }

  void KeepWarning(const std::string& words) {
    const std::scoped_lock lock(warning_mutex_);
    if (warning_.empty()) warning_ = words.empty() ? "no reason given" : words;
  }

  // The queries are numbered by period, then metric, then group of hosts. The last group is of no hosts.
  void ReadPeriods() {
    const std::span<const std::string> hosts = plan_.hosts;
    const std::size_t most_steps = std::clamp<std::size_t>(kMostHostSteps / (hosts.size() + 1), 1, kMostSteps);
    const auto all_steps = static_cast<std::size_t>((source_.until - start_ - 1) / source_.step_ns + 1);
    const std::size_t groups = (hosts.size() + kHostsPerQuery - 1) / kHostsPerQuery + 1;
    const std::size_t per_period = plan_.metrics.size() * groups;
    const std::size_t count = (all_steps + most_steps - 1) / most_steps * per_period;
    const auto metric_of = [&](std::size_t i) -> const auto& { return plan_.metrics[i % per_period / groups]; };
    const auto block_of = [&, first_time = start_](std::size_t i) {
      const auto rest = hosts.subspan(std::min(i % groups * kHostsPerQuery, hosts.size()));
      const std::size_t first_step = i / per_period * most_steps;
      return QueryBlock{rest.first(std::min(kHostsPerQuery, rest.size())),
                        first_time + static_cast<TimeNs>(first_step) * source_.step_ns,
                        std::min(most_steps, all_steps - first_step)};
    };
    BlockFetcher fetcher(source_, plan_);
    AskInOrder(
        client_, count,
        [&](devices::PrometheusClient& client, std::size_t i) {
          return fetcher.Fetch(client, metric_of(i), block_of(i));
        },
        [&](std::size_t i, const std::vector<FetchedSeries>& fetched) {
          steps_ = block_of(i).steps;
          for (const FetchedSeries& series : fetched) LearnUnits(*metric_of(i).field, series);
          for (const FetchedSeries& series : fetched) Keep(metric_of(i), series);
          if ((i + 1) % per_period == 0) DeliverPeriod();
          source_.on_progress(static_cast<double>(i + 1) / static_cast<double>(count));
        });
  }

  TimeNs TimeOf(std::size_t step) const { return start_ + static_cast<TimeNs>(step) * source_.step_ns; }

  sources::DcgmOrigin OriginOf(const io::Labels& labels) {
    sources::DcgmOrigin origin = label_reader_.Read(labels);
    origin.use.is_selected = std::ranges::any_of(source_.matchers, [&](std::string_view matcher) {
      return sources::IsWorkloadLabel(matcher.substr(0, matcher.find_first_of("=!")), origin.names_exporter);
    });
    return origin;
  }

  bool IsInShard(const sources::DcgmOrigin& origin) const {
    return !source_.shard || source_.shard->Holds(origin.host.empty() ? kUnnamedHost : origin.host);
  }

  void LearnUnits(const DcgmField& field, const FetchedSeries& series) {
    if (!sources::RatioUnits::LearnsFrom(field)) return;
    const sources::DcgmOrigin origin = OriginOf(series.labels);
    if (!origin.gpu || !IsInShard(origin)) return;
    const DeviceId device = sink_.Gpu(origin.host, *origin.gpu);
    for (const auto& [at, value] : series.readings) ratios_.Learn(field, device, value);
  }

  void Keep(const PrometheusPlan::Metric& metric, const FetchedSeries& series) {
    const DcgmField& field = *metric.field;
    const sources::DcgmOrigin origin = OriginOf(series.labels);
    if (!origin.gpu) {
      input_.Warn("Series without a gpu or UUID label were left out.");
      return;
    }
    if (!IsInShard(origin)) return;
    const DeviceId device = sink_.Gpu(origin.host, *origin.gpu);
    RowSeries own{&field, origin.row};
    if (metric.by_use) own.row.holder = sink_.Use(device, origin.use);
    const bool is_row =
        metric.by_use && (own.row.holder != 0 || own.row.slice != 0 || field.role == DcgmField::Role::kJobId);
    if (sources::IsUnsizedLoad(field, own.row)) input_.Assume(std::string(sources::kUnsizedLoad));
    const bool is_fallback = field.role == DcgmField::Role::kFallback;
    MetricSet& has_best = has_best_[device];
    if (is_fallback && (has_best & Bit(field.metric)) != 0) return;
    GpuPeriod& gpu = period_[device];
    gpu.samples.resize(steps_);
    for (const auto& [at, fetched] : series.readings) {
      const std::optional<double> value = ratios_.Settle(field, device, fetched);
      if (!value) {
        input_.Warn(std::string(sources::kRatioUnitUnknown));
        continue;
      }
      if (is_row) {
        if (own.values.empty()) own.first_step = at;
        own.values.resize(at - own.first_step, std::numeric_limits<double>::quiet_NaN());
        own.values.push_back(*value);
      } else {
        field.Store(*value, gpu.samples[at]);
      }
      if (is_fallback) fallbacks_used_.insert(&field);
      if (field.role == DcgmField::Role::kReading) has_best |= Bit(field.metric);
    }
    if (!own.values.empty()) gpu.rows.push_back(std::move(own));
  }

  void AddSamples(DeviceId device, const GpuPeriod& gpu, std::size_t step, std::vector<Sample>& round) {
    const std::size_t first = round.size();
    if (gpu.samples[step].HasReadings()) round.push_back(gpu.samples[step]);
    for (const RowSeries& series : gpu.rows) {
      if (step < series.first_step || step - series.first_step >= series.values.size()) continue;
      const double value = series.values[step - series.first_step];
      if (std::isnan(value)) continue;
      Sample& sample = round.emplace_back();
      const bool is_job = series.field->role == DcgmField::Role::kJobId;
      sample.row = is_job ? sources::RowOfJob(value, device, series.row, sink_) : series.row;
      series.field->Store(value, sample);
    }
    for (Sample& sample : std::span(round).subspan(first)) {
      sample.device = device;
      sample.time = TimeOf(step);
      sample.time_kind = TimeKind::kUtc;
    }
    if (round.size() > first) input_.CountRecords();
  }

  void DeliverPeriod() {
    std::vector<Sample> round;
    for (std::size_t step = 0; step < steps_; ++step) {
      round.clear();
      for (const auto& [device, gpu] : period_) AddSamples(device, gpu, step, round);
      if (round.empty()) continue;
      sink_.Add(round);
      silences_.Add(silent_since_, TimeOf(step));
      silent_since_ = TimeOf(step + 1);
    }
    period_.clear();
    start_ = TimeOf(steps_);
  }

  void Finish() {
    // The other shards may have all the hosts.
    if (input_.Record().records == 0 && (!source_.shard || plan_.metrics.empty())) {
      throw EmptyWindowError(
          fmt::format("{} gave no GPU readings from dcgm-exporter between {} and {}. Check the window, the labels and "
                      "the tenant. {}",
                      input_.Name(), FormatIsoTime(source_.since), FormatIsoTime(source_.until),
                      Join({input_.Warnings().begin(), input_.Warnings().end()}, " ")));
    }
    input_.Assume(fmt::format("Each reading covers {}: the highest temperature, and the mean power, load and clock.",
                              FormatDuration(ToSeconds(source_.step_ns))));
    for (const DcgmField* field : fallbacks_used_) input_.Assume(sources::DescribeFallback(*field));
  }

  const PrometheusSource& source_;
  bool is_repeat_;
  std::mutex warning_mutex_;
  std::string warning_;  // the first that the server gave
  io::Input& input_;
  SampleSink& sink_;
  devices::PrometheusClient client_;
  PrometheusPlan plan_;
  sources::DcgmLabelReader label_reader_;
  TimeNs start_;  // of the period
  TimeNs silent_since_;
  ServerSilences silences_;
  std::size_t steps_ = 0;
  std::map<DeviceId, GpuPeriod> period_;
  std::map<DeviceId, MetricSet> has_best_;  // a Bit for each metric that needs no fallback
  std::set<const DcgmField*> fallbacks_used_;
  sources::RatioUnits ratios_{true};
};

struct Server {
  PrometheusSource source;
  bool was_read = false;
  ServerSilences silences;
};

// A format's reader is given only a path, so a server's path is its position here.
std::deque<Server>& Servers() {
  static std::deque<Server> servers;
  return servers;
}

void Read(io::Input& input, SampleSink& sink) {
  Server& server = Servers().at(std::stoul(input.Path()));
  auto silences = ServerReader(server.source, server.was_read, input, sink).Read();
  if (server.was_read) return;  // repeats may run side by side, and must not write
  server.was_read = true;
  server.silences = std::move(silences);
}

constexpr sources::Format kReader{kServerFormat, nullptr, Read};
constexpr KnownFormat kFormat{kReader.name, InputKind::kTelemetry, nullptr, &kReader};

}  // namespace

InputFile PrometheusInput(PrometheusSource source, const io::ReadOptions& options) {
  InputFile file{.name = source.server.Origin() + source.server.path,
                 .path = std::to_string(Servers().size()),
                 .named = true,
                 .format = &kFormat,
                 .host = kUnnamedHost,
                 .options = options};
  Servers().push_back({std::move(source)});
  return file;
}

const PrometheusSource& ServerOf(const InputFile& server) { return Servers().at(std::stoul(server.path)).source; }

void ReadOnlyShard(const InputFile& server, ShardId shard) {
  Servers().at(std::stoul(server.path)).source.shard = shard;
}

const ServerSilences& SilencesOf(const InputFile& server) { return Servers().at(std::stoul(server.path)).silences; }

std::vector<std::string> EmptyStretches(const InputFile& file) {
  return IsServer(file) ? SilencesOf(file).Unexamined() : std::vector<std::string>();
}

}  // namespace gputriage::ingest
