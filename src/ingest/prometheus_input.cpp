#include "ingest/prometheus_input.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <map>
#include <set>

#include "base/text.h"
#include "ingest/prometheus_plan.h"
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
// Prometheus 2 includes both ends of a range, so a scrape on a step's very edge would count in two steps.
constexpr TimeNs kPastEdgeNs = 1'000'000;

// Steps in a row without a reading of any GPU. Scrapes may be minutes apart, so a shorter stretch says nothing, unless
// it is a quarter of a short window.
constexpr TimeNs kNotableSilenceNs = 300 * kNsPerSecond;
constexpr TimeNs kShortestSilenceNs = 90 * kNsPerSecond;
// Silences bar an all-clear when they fill this share of the window, or when its end has been silent for this long.
constexpr double kMostSilentShare = 0.1;
constexpr TimeNs kMostFinalSilenceNs = 900 * kNsPerSecond;

// The part of a period that one query asks for.
struct Block {
  std::span<const std::string> hosts;  // none: the series without the host label
  std::size_t first_step = 0;
  std::size_t steps = 0;

  std::size_t Size() const { return std::max<std::size_t>(hosts.size(), 1) * steps; }
};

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
        client_(source.server, source.http, [this](const std::string& words) { NoteWarning(words); }),
        plan_(PlanQueries(source, client_)),
        start_((source.since + source.step_ns - 1) / source.step_ns * source.step_ns),
        silent_since_(start_) {}

  // Returns the empty stretches.
  std::vector<std::string> Read() {
    const auto most_steps =
        static_cast<TimeNs>(std::clamp<std::size_t>(kMostHostSteps / (plan_.hosts.size() + 1), 1, kMostSteps));
    while (start_ < source_.until && !plan_.metrics.empty()) {
      const TimeNs steps = std::min(most_steps, (source_.until - start_ - 1) / source_.step_ns + 1);
      steps_ = static_cast<std::size_t>(steps);
      try {
        FetchPeriod();
      } catch (const SystemError& error) {
        if (input_.Record().records == 0) throw;
        NotePartial(fmt::format("nothing from {} on was read", FormatIsoTime(start_)), error.what());
        break;
      }
      DeliverPeriod();
      start_ += steps * source_.step_ns;
    }
    Finish();
    return JudgeSilences();
  }

 private:
  void NotePartial(const std::string& what, const std::string& why) {
    // A second reading has no account of its own in which to say so.
    if (is_repeat_) throw SystemError(fmt::format("{}: the answer is partial. {}", input_.Name(), why));
    input_.Skip(kPartialAnswer, 0, what);
    input_.Warn(fmt::format("The answer is partial: {}. {}", what, why));
  }

  void NoteWarning(const std::string& words) {
    if (!std::exchange(warned_, true)) NotePartial("readings may be missing", "The server warned: " + words + ".");
  }

  void FetchPeriod() {
    const std::span<const std::string> hosts = plan_.hosts;
    for (const PrometheusPlan::Metric& metric : plan_.metrics) {
      for (std::size_t first = 0; first < hosts.size(); first += kHostsPerQuery)
        FetchInParts(metric, {hosts.subspan(first, std::min(kHostsPerQuery, hosts.size() - first)), 0, steps_});
      FetchInParts(metric, {{}, 0, steps_});
    }
  }

  void FetchInParts(const PrometheusPlan::Metric& metric, const Block& whole) {
    constexpr std::size_t kStepsPerHost = 16;  // the shape that blocks tend to, as either side may be the one limited
    for (std::vector<Block> pending = {whole}; !pending.empty();) {
      const Block block = pending.back();
      pending.pop_back();
      if (block.Size() < refused_size_ && TryFetch(metric, block)) continue;
      if (block.hosts.size() > 1 && block.hosts.size() * kStepsPerHost > block.steps) {
        const std::size_t half = block.hosts.size() / 2;
        pending.push_back({block.hosts.subspan(half), block.first_step, block.steps});
        pending.push_back({block.hosts.first(half), block.first_step, block.steps});
      } else {
        const std::size_t half = block.steps / 2;
        pending.push_back({block.hosts, block.first_step + half, block.steps - half});
        pending.push_back({block.hosts, block.first_step, half});
      }
    }
  }

  TimeNs TimeOf(std::size_t step) const { return start_ + static_cast<TimeNs>(step) * source_.step_ns; }

  bool TryFetch(const PrometheusPlan::Metric& metric, const Block& block) {
    io::JsonValue data;
    try {
      // Without nocache, VictoriaMetrics moves the times and may answer from before a backfill.
      data =
          client_.Ask("query_range", {{"query", plan_.Query(source_, metric, {block.hosts.begin(), block.hosts.end()})},
                                      {"start", ApiTime(TimeOf(block.first_step) + kPastEdgeNs)},
                                      {"end", ApiTime(TimeOf(block.first_step + block.steps - 1) + kPastEdgeNs)},
                                      {"step", std::to_string(source_.step_ns / kNsPerSecond)},
                                      {"nocache", "1"}});
    } catch (const devices::QueryTooLarge&) {
      if (block.Size() == 1) throw;
      refused_size_ = block.Size();
      return false;
    }
    if (data.Member("resultType").String() != "matrix") FailMalformed();
    data.Member("result").ForEachItem([&](io::JsonValue series) { Keep(metric, series); });
    return true;
  }

  [[noreturn]] void FailMalformed() const { throw SystemError(input_.Name() + ": a reply holds no time series."); }

  sources::DcgmOrigin OriginOf(io::JsonValue series) {
    io::Labels labels;
    series.Member("metric").ForEachMember([&](std::string_view name, io::JsonValue value) {
      labels.push_back({std::string(name), std::string(value.String().value_or(""))});
    });
    sources::DcgmOrigin origin = label_reader_.Read(labels);
    origin.use.is_selected = std::ranges::any_of(source_.matchers, [&](std::string_view matcher) {
      return sources::IsWorkloadLabel(matcher.substr(0, matcher.find_first_of("=!")), origin.names_exporter);
    });
    return origin;
  }

  void Keep(const PrometheusPlan::Metric& metric, io::JsonValue series) {
    const DcgmField& field = *metric.field;
    const sources::DcgmOrigin origin = OriginOf(series);
    if (!origin.gpu) {
      input_.Warn("Series without a gpu or UUID label were left out.");
      return;
    }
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
    series.Member("values").ForEachItem([&](io::JsonValue point) {
      const auto time_s = point.Item(0).Number();
      const auto value = io::ParseSampleValue(point.Item(1).String().value_or(""));
      if (!time_s || !value) FailMalformed();
      const double step = std::round((*time_s - ToSeconds(start_)) / ToSeconds(source_.step_ns));
      if (step < 0 || step >= static_cast<double>(steps_)) return;
      if (!field.IsReading(*value)) return;
      const auto at = static_cast<std::size_t>(step);
      if (is_row) {
        if (own.values.empty()) own.first_step = at;
        if (at < own.first_step + own.values.size()) FailMalformed();
        own.values.resize(at - own.first_step, std::numeric_limits<double>::quiet_NaN());
        own.values.push_back(*value);
      } else {
        field.Store(*value, gpu.samples[at]);
      }
      if (is_fallback) fallbacks_used_.insert(&field);
      if (field.role == DcgmField::Role::kReading) has_best |= Bit(field.metric);
    });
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
      EndSilence(TimeOf(step));
      silent_since_ = TimeOf(step + 1);
    }
    period_.clear();
  }

  void EndSilence(TimeNs time) {
    const TimeNs notable_ns = std::clamp((source_.until - source_.since) / 4, kShortestSilenceNs, kNotableSilenceNs);
    if (time - silent_since_ >= notable_ns) silences_.emplace_back(silent_since_, time);
  }

  std::vector<std::string> JudgeSilences() {
    const TimeNs end = std::min(start_, source_.until);  // earlier where the server failed
    EndSilence(end);
    TimeNs silent_ns = 0;
    for (const auto& [from, to] : silences_) silent_ns += to - from;
    if (ToSeconds(silent_ns) < kMostSilentShare * ToSeconds(source_.until - source_.since) &&
        end - silent_since_ < kMostFinalSilenceNs) {
      return {};
    }
    std::ranges::stable_sort(silences_, {}, [](const auto& silence) { return silence.first - silence.second; });
    std::vector<std::string> stretches;
    stretches.reserve(silences_.size());
    for (const auto& [from, to] : silences_)
      stretches.push_back(fmt::format("the {} from {}", FormatDuration(ToSeconds(to - from)), FormatIsoTime(from)));
    input_.Warn(fmt::format("There is no GPU reading in {}.", ListSome(stretches)));
    for (std::string& stretch : stretches) stretch += " (no readings in Prometheus)";
    return stretches;
  }

  void Finish() {
    if (input_.Record().records == 0) {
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
  bool warned_ = false;
  io::Input& input_;
  SampleSink& sink_;
  devices::PrometheusClient client_;
  PrometheusPlan plan_;
  sources::DcgmLabelReader label_reader_;
  TimeNs start_;  // of the period
  TimeNs silent_since_;
  std::vector<std::pair<TimeNs, TimeNs>> silences_;
  std::size_t steps_ = 0;
  std::map<DeviceId, GpuPeriod> period_;
  std::map<DeviceId, MetricSet> has_best_;  // a Bit for each metric that needs no fallback
  std::set<const DcgmField*> fallbacks_used_;
  std::size_t refused_size_ = std::numeric_limits<std::size_t>::max();
};

struct Server {
  PrometheusSource source;
  bool was_read = false;
  std::vector<std::string> empty_stretches;
};

// A format's reader is given only a path, so a server's path is its position here.
std::deque<Server>& Servers() {
  static std::deque<Server> servers;
  return servers;
}

void Read(io::Input& input, SampleSink& sink) {
  Server& server = Servers().at(std::stoul(input.Path()));
  auto empty_stretches = ServerReader(server.source, server.was_read, input, sink).Read();
  if (server.was_read) return;  // repeats may run side by side, and must not write
  server.was_read = true;
  server.empty_stretches = std::move(empty_stretches);
}

constexpr sources::Format kReader{"prometheus", nullptr, Read};
constexpr KnownFormat kFormat{kReader.name, InputKind::kTelemetry, nullptr, &kReader};

}  // namespace

InputFile PrometheusInput(PrometheusSource source, const io::ReadOptions& options) {
  InputFile file{.name = source.server.Origin() + source.server.path,
                 .path = std::to_string(Servers().size()),
                 .named = true,
                 .format = &kFormat,
                 .host = "unnamed",
                 .options = options};
  Servers().push_back({std::move(source)});
  return file;
}

const PrometheusSource& ServerOf(const InputFile& server) { return Servers().at(std::stoul(server.path)).source; }

std::vector<std::string> EmptyStretches(const InputFile& file) {
  return file.format == &kFormat ? Servers().at(std::stoul(file.path)).empty_stretches : std::vector<std::string>();
}

}  // namespace gputriage::ingest
