#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/name_map.h"
#include "base/time_parser.h"
#include "io/exposition.h"
#include "io/input.h"
#include "model/sample_sink.h"
#include "sources/dcgm/dcgm_fields.h"
#include "sources/dcgm/dcgm_labels.h"
#include "sources/dcgm/ratio_units.h"

namespace gputriage::sources {

// Turns the points of labelled dcgm-exporter series into samples, whether they come as text, JSON or CSV.
class DcgmSeriesReader {
 public:
  // Goes through a file and hands each of its points to Add.
  using Scan = std::function<void(io::Input&, DcgmSeriesReader&)>;

  // Fails, saying why, when the file has no usable series.
  static void Read(io::Input& input, SampleSink& sink, const Scan& scan);

  // What a set of labels stands for.
  struct Source {
    bool damaged = false;
    std::optional<DeviceId> device;
    std::size_t host = 0;
    std::size_t labels_hash = 0;
    CardRow row;
    std::string metric_name;
  };

  // `parse` runs only for a `key` not seen lately, and returns false for damaged labels. The result lasts until the
  // next call.
  const Source& SourceOf(std::string_view key, const std::function<bool(io::Labels&)>& parse);

  // Null for a series that is not read. A series that lost its name in a query takes the one given with --columns.
  const DcgmField* FieldOf(std::string_view metric_name);

  // Points without a time are numbered by scrape. Returns why the point must be skipped, or nothing.
  std::string_view Add(const DcgmField& field, const Source& source, double value, std::optional<ParsedTime> time);

  // For a value that ends the file with no newline. Warns if it is too doubtful to be added.
  bool MayBeCutShort(const DcgmField& field, const Source& source, double value);

 private:
  struct RecentPoint {
    const DcgmField* field = nullptr;
    DeviceId device = 0;
    double value = 0;
  };

  // The scrape of one host that is being read.
  struct Scrape {
    TimeNs number = 0;
    std::unordered_set<std::size_t> readings;
    std::size_t last_reading = 0;
    std::unordered_set<std::size_t> last_labels;  // of the series that have just repeated that reading
  };

  DcgmSeriesReader(io::Input& input, SampleSink& sink, const Scan& scan) : input_(input), sink_(sink), scan_(scan) {}

  void LookAhead();
  bool IsSuperseded(const DcgmField& field, DeviceId device);
  TimeNs ScrapeNumber(const DcgmField& field, const Source& source);
  void Finish();

  io::Input& input_;
  SampleSink& sink_;
  const Scan& scan_;
  DcgmLabelReader label_reader_;
  std::unordered_map<std::string, Source, TextHash, std::equal_to<>> sources_;
  std::map<std::string, std::size_t> host_numbers_;
  std::vector<Scrape> scrapes_;                       // by host number
  std::unordered_map<DeviceId, MetricSet> has_best_;  // a Bit for each metric that needs no fallback
  std::unordered_set<const DcgmField*> fallbacks_used_;
  std::vector<RecentPoint> recent_{1024};  // a ring
  std::size_t points_ = 0;
  RatioUnits ratios_;
  std::optional<bool> timed_;
  bool looking_ahead_ = false;
  bool looked_ahead_ = false;
  bool saw_reading_ = false;
  bool saw_nameless_ = false;
  bool saw_aggregate_ = false;
  bool saw_unsized_load_ = false;
  bool dropped_times_ = false;
};

// The sentence for Input::Assume when a fallback field is read.
std::string DescribeFallback(const DcgmField& field);

// Whether a reading is of a MIG slice's load, and cannot count towards its card's.
bool IsUnsizedLoad(const DcgmField& field, const CardRow& row);
inline constexpr std::string_view kUnsizedLoad =
    "MIG slices without a GPU_I_PROFILE label have no known size, so their card's utilisation is unknown.";

}  // namespace gputriage::sources
