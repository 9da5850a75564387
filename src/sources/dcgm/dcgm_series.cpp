#include "sources/dcgm/dcgm_series.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/metrics.h"
#include "sources/cut_number.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

// Pod labels come and go without end in a long log, so the cache of label sets is emptied when it reaches this size.
constexpr std::size_t kMostSources = 100'000;

std::size_t Mix(std::size_t seed, std::size_t value) { return (seed ^ value) * 0x9e3779b97f4a7c15 + (seed >> 29); }

}  // namespace

void DcgmSeriesReader::Read(io::Input& input, SampleSink& sink, const Scan& scan) {
  DcgmSeriesReader reader(input, sink, scan);
  scan(input, reader);
  reader.Finish();
}

const DcgmSeriesReader::Source& DcgmSeriesReader::SourceOf(std::string_view key,
                                                           const std::function<bool(io::Labels&)>& parse) {
  if (const auto found = sources_.find(key); found != sources_.end()) return found->second;
  if (sources_.size() >= kMostSources || !sink_.ExpectsNamesAgain()) sources_.clear();

  io::Labels labels;
  Source source{.damaged = !parse(labels), .labels_hash = TextHash()(key)};
  if (!source.damaged) {
    const bool saw_exported_pod = label_reader_.SawExportedPod();
    DcgmOrigin origin = label_reader_.Read(labels);
    if (saw_exported_pod != label_reader_.SawExportedPod()) sources_.clear();
    source.row = origin.row;
    if (origin.gpu) {
      source.device = sink_.Gpu(origin.host, *origin.gpu);
      source.row.holder = sink_.Use(*source.device, origin.use);
    }
    source.host = host_numbers_.try_emplace(origin.host, host_numbers_.size()).first->second;
    scrapes_.resize(host_numbers_.size());
    source.metric_name = std::move(origin.metric_name);
  }
  return sources_.emplace(key, std::move(source)).first->second;
}

const DcgmField* DcgmSeriesReader::FieldOf(std::string_view metric_name) {
  if (!metric_name.empty()) return FindDcgmField(metric_name);
  const std::vector<std::string>& columns = input_.Options().columns;
  const DcgmField* named = columns.size() == 1 ? FindDcgmField(columns.front()) : nullptr;
  if (named == nullptr) saw_nameless_ = true;
  return named;
}

std::string_view DcgmSeriesReader::Add(const DcgmField& field, const Source& source, double value,
                                       std::optional<ParsedTime> time) {
  if (source.damaged) return "damaged labels";
  if (!source.device) {
    saw_aggregate_ = true;
    return "series names no GPU";
  }
  saw_unsized_load_ = saw_unsized_load_ || IsUnsizedLoad(field, source.row);
  if (field.role == DcgmField::Role::kReading && field.IsReading(value)) has_best_[*source.device] |= Bit(field.metric);
  if (field.IsReading(value)) {
    recent_[points_++ % recent_.size()] = {&field, *source.device, value};
    ratios_.Learn(field, *source.device, value);
  }
  if (looking_ahead_ || IsSuperseded(field, *source.device)) return {};

  if (!timed_) timed_ = time.has_value();
  if (*timed_ && !time) return "no time";
  if (!*timed_ && time) dropped_times_ = true;
  Sample sample;
  sample.device = *source.device;
  SetTime(sample, *timed_ ? time : std::nullopt, *timed_ ? 0 : ScrapeNumber(field, source));
  if (!field.IsReading(value)) return {};
  sample.row = field.role == DcgmField::Role::kJobId ? RowOfJob(value, sample.device, source.row, sink_) : source.row;
  if (ratios_.NeedsWholeSource(field, sample.device, value)) LookAhead();
  const std::optional<double> reading = ratios_.Settle(field, sample.device, value);
  if (!reading) {
    input_.Warn(std::string(kRatioUnitUnknown));
    return {};
  }
  field.Store(*reading, sample);
  if (field.role == DcgmField::Role::kFallback) fallbacks_used_.insert(&field);
  saw_reading_ = true;
  sink_.Add({&sample, 1});
  return {};
}

bool DcgmSeriesReader::MayBeCutShort(const DcgmField& field, const Source& source, double value) {
  std::optional<double> own_highest;
  double any_highest = 0;
  for (const RecentPoint& point : recent_) {
    if (point.field != &field) continue;
    any_highest = std::max(any_highest, point.value);
    if (point.device == source.device) own_highest = std::max(own_highest, std::optional(point.value));
  }
  const double highest = own_highest.value_or(any_highest);
  // "0.97" is cut to a zero.
  const bool is_in_doubt =
      field.unit == "ratio" && highest <= 1 ? value == 0 && highest > 0 : MayHaveLostDigits(value, highest);
  if (is_in_doubt) input_.Warn(std::string(kLastNumberLeftOut));
  return is_in_doubt;
}

// One extra pass, for what only the rest of the file can tell.
void DcgmSeriesReader::LookAhead() {
  if (std::exchange(looked_ahead_, true)) return;
  io::Input again = UncountedCopy(input_);
  DcgmSeriesReader scout(again, sink_, scan_);
  scout.looking_ahead_ = true;
  scan_(again, scout);
  has_best_ = std::move(scout.has_best_);
  ratios_.Adopt(std::move(scout.ratios_));
}

// The sink would average a fallback with the better field, which may come later in the file.
bool DcgmSeriesReader::IsSuperseded(const DcgmField& field, DeviceId device) {
  if (field.role != DcgmField::Role::kFallback) return false;
  if ((has_best_[device] & Bit(field.metric)) == 0) LookAhead();
  return (has_best_[device] & Bit(field.metric)) != 0;
}

// A reading that comes again starts the next scrape, unless it follows itself under other labels: the exporter repeats
// a shared GPU's reading for each pod.
TimeNs DcgmSeriesReader::ScrapeNumber(const DcgmField& field, const Source& source) {
  Scrape& scrape = scrapes_[source.host];
  const std::size_t reading = Mix(Mix(TextHash()(field.name), source.device.value_or(0)), source.row.slice);
  const bool follows_itself = reading == scrape.last_reading;
  if (follows_itself ? scrape.last_labels.contains(source.labels_hash) : scrape.readings.contains(reading)) {
    ++scrape.number;
    scrape.readings.clear();
    scrape.last_labels.clear();
  }
  if (!follows_itself) scrape.last_labels.clear();
  scrape.last_reading = reading;
  scrape.readings.insert(reading);
  scrape.last_labels.insert(source.labels_hash);
  return scrape.number;
}

void DcgmSeriesReader::Finish() {
  constexpr std::string_view kNameIt =
      "A function or operator in a query drops the name. Query the plain metric, or name it: --columns "
      "DCGM_FI_DEV_GPU_TEMP.";
  if (saw_unsized_load_) input_.Assume(std::string(kUnsizedLoad));
  if (dropped_times_) input_.Warn("The first samples have no time, so the times of the later ones were not used.");
  for (const DcgmField* field : fallbacks_used_) input_.Assume(DescribeFallback(*field));
  if (saw_reading_) {
    if (saw_nameless_) input_.Warn(fmt::format("Series without a metric name were left out. {}", kNameIt));
    return;
  }
  if (saw_nameless_) input_.Fail(0, "the series have no metric name", "", kNameIt);
  if (saw_aggregate_) {
    input_.Fail(0, "the series do not say which GPU they are for", "",
                "Export them with their gpu or UUID label, not summed or averaged over GPUs.");
  }
  const std::string& damage = input_.FirstSkipped();
  input_.Fail(0, "no GPU readings from dcgm-exporter were found" + (damage.empty() ? "" : " (skipped " + damage + ")"),
              "", "Export series such as DCGM_FI_DEV_GPU_TEMP and DCGM_FI_DEV_POWER_USAGE, and check the time range.");
}

bool IsUnsizedLoad(const DcgmField& field, const CardRow& row) {
  return row.slice != 0 && row.size == 0 && field.DiffersBySlice() &&
         kMetricInfo[Index(field.metric)].dimension == Dimension::kPercent;
}

std::string DescribeFallback(const DcgmField& field) {
  std::string_view meaning = "time spent throttled";
  if (field.metric == Metric::kPowerW) meaning = "power";
  if (field.metric == Metric::kPowerLimitW) meaning = "the power limit, though a BMC can enforce a lower one";
  if (field.metric == Metric::kSlowdownTempC)
    meaning = "the start of slowdown, though the driver acts a few degrees earlier";
  if (field.metric == Metric::kUtilPct) meaning = "utilisation";
  return fmt::format("DCGM_FI_{} is read as {}.", field.name, meaning);
}

}  // namespace gputriage::sources
