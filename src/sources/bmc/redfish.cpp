// Saved Redfish resources: one, or many from a loop that prints the date between them.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "sources/bmc/json_log.h"
#include "sources/bmc/redfish_document.h"
#include "sources/bmc/sensor_names.h"
#include "sources/formats.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

using Owner = RedfishReadings::Owner;

constexpr std::size_t kShownBytes = 200;

// Also from the Date header that `curl -i` prints.
std::string_view TimeText(std::string_view text) {
  constexpr std::string_view kHeader = "date:";
  return BareTime(EqualsIgnoreCase(text.substr(0, kHeader.size()), kHeader) ? text.substr(kHeader.size()) : text);
}

// Visits the document, or the members of a collection fetched with $expand.
void ForEachResource(io::JsonValue document,
                     const std::function<void(const std::string& id, const RedfishReadings&)>& visit) {
  const auto visit_one = [&](io::JsonValue resource) {
    const io::JsonValue id = resource.Member("@odata.id");
    const RedfishReadings readings = ReadRedfishDocument(resource);
    visit(std::string(id.String().value_or(readings.inlet_sensor)), readings);
  };
  const io::JsonValue members = document.Member("Members");
  if (members.Exists()) {
    members.ForEachItem(visit_one);
  } else {
    visit_one(document);
  }
}

// What has to be known of the whole file before its first sample.
struct Survey {
  explicit Survey(const io::Input& input) : order(input.Options().date_order) {
    io::Input copy = UncountedCopy(input);
    io::JsonParser parser;
    ScanJsonLog(
        copy,
        [&](std::string_view text, std::uint64_t /*line*/) {
          if (const io::JsonValue document = parser.Parse(text); document.Exists()) {
            ForEachResource(document,
                            [&](const std::string& id, const RedfishReadings& readings) { Note(id, readings); });
          }
        },
        [&](std::string_view text, std::uint64_t /*line*/) {
          if (!LooksLikeTime(TimeText(text))) return;
          if (order == DateOrder::kUnknown) order = ProvenDateOrder(TimeText(text));
          ++times;
          starts_with_time = starts_with_time || rounds == 0;
        });
  }

  void Note(const std::string& id, const RedfishReadings& readings) {
    if (rounds == 0) first_id = id;
    if (id == first_id) ++rounds;
    if (readings.node_power_w && !power_id) power_id = id;
    if (readings.node_power_w || readings.node_energy_j) chassis.insert(readings.owner_name);
    if (readings.inlet_c) inlet_sensors.insert(readings.inlet_sensor);
  }

  // One date above many rounds is not their time.
  bool Timed() const { return 2 * times > rounds && (starts_with_time || times > 1); }

  DateOrder order;
  std::string first_id;
  std::uint64_t rounds = 0;
  std::uint64_t times = 0;
  bool starts_with_time = false;
  std::optional<std::string> power_id;  // a chassis may give its power in several resources
  std::set<std::string> chassis;
  std::set<std::string> inlet_sensors;
};

class RedfishReader {
 public:
  RedfishReader(io::Input& input, SampleSink& sink)
      : input_(input),
        sink_(sink),
        survey_(input),
        inlet_sensor_(InletSensor({survey_.inlet_sensors.begin(), survey_.inlet_sensors.end()})) {}

  void Read() {
    if (survey_.chassis.size() > 1) {
      input_.Fail(0, "several chassis report power", ListSome({survey_.chassis.begin(), survey_.chassis.end()}),
                  "Save each node's chassis to a file of its own.");
    }
    ScanJsonLog(
        input_, [&](std::string_view text, std::uint64_t line) { ReadDocument(text, line); },
        [&](std::string_view text, std::uint64_t line) { ReadTime(TimeText(text), line); });
    if (!any_sample_) input_.Fail(0, "no reading of a node or a GPU was found", "", why_nothing_);
    if (survey_.power_id)
      input_.Assume(fmt::format("Node power is that of the Redfish resource {}.", Quoted(*survey_.power_id)));
    if (!inlet_sensor_.empty())
      input_.Assume(fmt::format("Inlet temperature is the sensor {}.", Quoted(inlet_sensor_)));
  }

 private:
  void ReadTime(std::string_view text, std::uint64_t line) {
    if (!survey_.Timed() || !LooksLikeTime(text)) return;
    time_ = ParseTime(text, survey_.order);
    if (!time_)
      input_.Fail(line, "the day and month could be either way round", text, "Say which is first with --date-order.");
  }

  void ReadDocument(std::string_view text, std::uint64_t line) {
    const io::JsonValue document = parser_.Parse(text);
    std::string_view problem;
    if (survey_.Timed() && !time_) problem = "unreadable time";
    if (document.Member("error").Exists()) problem = "error reply";
    if (!document.Exists()) problem = "damaged JSON";
    if (!problem.empty()) {
      input_.Skip(problem, line, text.substr(0, kShownBytes));
      why_nothing_ = fmt::format("Line {}: {}. Save the resource again.", line, problem);
      return;
    }
    input_.CountRecords();
    ForEachResource(document, [&](const std::string& id, const RedfishReadings& readings) { Add(id, readings); });
  }

  void Add(const std::string& id, const RedfishReadings& readings) {
    Sample blank{};
    SetTime(blank, time_, rounds_[id]++);
    Sample node = blank;
    if (readings.node_power_w && id == survey_.power_id) node.Set(Metric::kPowerW, *readings.node_power_w);
    if (readings.node_energy_j) node.Set(Metric::kEnergyJ, *readings.node_energy_j);
    if (readings.inlet_c && readings.inlet_sensor == inlet_sensor_) node.Set(Metric::kTempC, *readings.inlet_c);
    if (node.present != 0) {
      node.device = sink_.Node("");
      sink_.AddOne(node);
      any_sample_ = true;
    }
    // A node's log is meant to be joined to the driver's, whose GPUs could be mixed up with these.
    if (readings.owner == Owner::kGpu || !survey_.Timed()) AddGpus(readings, blank);
    if (!any_sample_) ExplainNothing(readings);
  }

  void AddGpus(const RedfishReadings& readings, const Sample& blank) {
    for (const RedfishGpuReading& reading : readings.gpus) {
      Sample sample = blank;
      sample.device = sink_.Gpu("", {.index = reading.position});
      sample.Set(reading.metric, reading.value);
      sink_.AddOne(sample);
      any_sample_ = true;
    }
    if (readings.gpus.empty()) return;
    input_.Warn(
        "Redfish GPUs are numbered by their place on the baseboard, from 0 (SXM 1 is GPU 0). nvidia-smi may number "
        "them in another order, so do not join the two as one host.");
  }

  void ExplainNothing(const RedfishReadings& readings) {
    if (readings.owner == Owner::kUnknown) {
      why_nothing_ = "Without @odata.id it is unclear whether this is a node's or a part's. Save the whole resource.";
    } else if (readings.owner == Owner::kOtherPart) {
      why_nothing_ =
          fmt::format("{} is only a part of a node. Save the main chassis's resource.", Quoted(readings.owner_name));
    } else {
      why_nothing_ =
          "PowerConsumedWatts is absent or 0, which means unknown, and no other reading stands in for it. Save the "
          "chassis's EnvironmentMetrics, or its total power under Sensors.";
    }
  }

  io::Input& input_;
  SampleSink& sink_;
  Survey survey_;
  std::string inlet_sensor_;
  io::JsonParser parser_;
  std::optional<ParsedTime> time_;
  std::map<std::string, TimeNs> rounds_;
  bool any_sample_ = false;
  std::string why_nothing_ = "Save a chassis's Power, Thermal or EnvironmentMetrics resource.";
};

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  const auto has = [&](std::string_view key) { return Contains(head, key); };
  if (has("\"PowerControl\"") || has("\"ReadingCelsius\"") || has("\"TemperatureReadingsCelsius\"")) return true;
  if (has("\"PowerWatts\"") && has("\"Reading\"")) return true;
  return has("\"@odata.") &&
         (has("\"#Power.") || has("\"#Thermal") || has("\"#EnvironmentMetrics.") || has("\"ReadingUnits\""));
}

void Read(io::Input& input, SampleSink& sink) { RedfishReader(input, sink).Read(); }

}  // namespace

const Format kRedfish{"redfish", Detect, Read};

}  // namespace gputriage::sources
