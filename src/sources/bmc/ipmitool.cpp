// The saved output of ipmitool's `dcmi power reading`, `sdr` and `sensor`, once or from a loop.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "io/line_reader.h"
#include "sources/bmc/bmc_clock.h"
#include "sources/bmc/ipmi_log_line.h"
#include "sources/bmc/sensor_names.h"
#include "sources/formats.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

using Kind = IpmiLogLine::Kind;
using Names = std::set<std::string, std::less<>>;

constexpr std::size_t kMostSensors = 2000;  // of a unit on a host; any more are junk
constexpr std::size_t kNamesShown = 6;

// One host's part of the file.
struct Node {
  explicit Node(DateOrder order) : bmc_clock(order) {}

  Names watt_sensors;  // those that ever give a real value
  Names temp_sensors;
  bool lists_watts = false;
  BmcClock bmc_clock;
  std::string power_sensor;
  std::string inlet_sensor;
  DeviceId device = 0;
  bool uses_bmc_clock = false;
  std::optional<double> power_awaiting_time_w;
  TimeNs power_rounds = 0;
  TimeNs inlet_rounds = 0;
};

bool HasRealValue(const SensorRow& sensor) {
  return sensor.value && (sensor.unit == SensorUnit::kWatts ? IsRealNodePower : IsRealInlet)(*sensor.value);
}

RoundClock::RowOf SubjectFinder() {
  return [parser = IpmiLogParser()](std::string_view text) mutable -> std::optional<RoundClock::Row> {
    const IpmiLogLine line = parser.Parse(text);
    if (!line.IsReading() || line.sensor.unit == SensorUnit::kOther) return std::nullopt;
    return RoundClock::Row{fmt::format("{} {}", line.host, line.sensor.name), line.stamp};
  };
}

class IpmitoolReader {
 public:
  IpmitoolReader(io::Input& input, SampleSink& sink) : input_(input), sink_(sink), clock_(input, SubjectFinder()) {}

  void Read() {
    Survey();
    for (auto& [host, node] : nodes_) Plan(host, node);
    if (!any_sensor_) {
      input_.Fail(0, "no reading of the node's power or inlet temperature was found", "",
                  power_problem_.empty() ? "Name the inlet with --columns 'SENSOR=inlet_temp_c'." : power_problem_);
    }
    if (!power_problem_.empty()) input_.Warn(power_problem_);

    io::LineReader lines(input_);
    IpmiLogParser parser;
    for (std::string_view text; lines.Next(text);) {
      const std::string_view problem = ReadLine(parser.Parse(text), lines.LineNumber());
      if (!problem.empty()) input_.Skip(problem, lines.LineNumber(), text);
    }
    if (std::ranges::any_of(nodes_, [](const auto& entry) { return entry.second.power_awaiting_time_w.has_value(); })) {
      input_.Skip("cut short", lines.LineNumber(), "");
    }
  }

 private:
  Node& NodeOf(std::string_view host) {
    const auto known = nodes_.find(host);
    return known != nodes_.end() ? known->second
                                 : nodes_.emplace(host, Node(input_.Options().date_order)).first->second;
  }

  // Sensors are chosen for the whole file, so that one failed reading does not switch to another meter.
  void Survey() {
    io::Input copy = UncountedCopy(input_);
    io::LineReader lines(copy);
    IpmiLogParser parser;
    for (std::string_view text; lines.Next(text);) {
      const IpmiLogLine line = parser.Parse(text);
      if (line.kind == Kind::kDcmiTime && !lines.Unterminated()) NodeOf(line.host).bmc_clock.Survey(line.text);
      if (!line.IsReading()) continue;
      Node& node = NodeOf(line.host);
      node.lists_watts = node.lists_watts || line.sensor.unit == SensorUnit::kWatts;
      Names& names = line.sensor.unit == SensorUnit::kWatts ? node.watt_sensors : node.temp_sensors;
      if (HasRealValue(line.sensor) && names.size() < kMostSensors && !names.contains(line.sensor.name))
        names.emplace(line.sensor.name);
    }
  }

  // From --columns 'NAME=node_power_w'.
  std::string NamedByUser(const Names& sensors, std::string_view column) const {
    for (const std::string& sensor : sensors) {
      if (std::ranges::count(input_.Options().columns, fmt::format("{}={}", sensor, column)) > 0) return sensor;
    }
    return {};
  }

  std::string ChoosePowerSensor(const Names& sensors) {
    if (std::string named = NamedByUser(sensors, "node_power_w"); !named.empty() || sensors.empty()) return named;
    if (sensors.contains(kDcmiPowerLabel)) return std::string(kDcmiPowerLabel);
    const std::vector<std::string> best = NodePowerSensors({sensors.begin(), sensors.end()});
    if (best.size() == 1) return best.front();
    std::vector<std::string> shown = best.empty() ? std::vector(sensors.begin(), sensors.end()) : best;
    std::ranges::transform(shown, shown.begin(), Quoted);
    power_problem_ =
        fmt::format("Node power is unknown: {} ({}). If one is, name it with --columns 'SENSOR=node_power_w'.",
                    best.empty() ? "no sensor in watts is named as the whole node's, and parts are not added up"
                                 : "several sensors could be the whole node's",
                    ListSome(shown, kNamesShown));
    return {};
  }

  void Plan(const std::string& host, Node& node) {
    node.power_sensor = ChoosePowerSensor(node.watt_sensors);
    if (node.lists_watts && node.watt_sensors.empty()) {
      power_problem_ = "Node power is unknown: the sensors in watts give no number, or only 0 or 65535.";
    }
    node.inlet_sensor = NamedByUser(node.temp_sensors, "inlet_temp_c");
    if (node.inlet_sensor.empty())
      node.inlet_sensor = InletSensor({node.temp_sensors.begin(), node.temp_sensors.end()});
    if (node.power_sensor.empty() && node.inlet_sensor.empty()) return;
    any_sensor_ = true;
    node.device = sink_.Node(host);
    const bool is_dcmi = node.power_sensor == kDcmiPowerLabel;
    if (!is_dcmi && !node.power_sensor.empty())
      input_.Assume(fmt::format("Node power is the sensor {}.", Quoted(node.power_sensor)));
    if (!node.inlet_sensor.empty())
      input_.Assume(fmt::format("Inlet temperature is the sensor {}.", Quoted(node.inlet_sensor)));

    const BmcClock::Trust trust = node.bmc_clock.Verdict();
    node.uses_bmc_clock = is_dcmi && !clock_.Timed() && trust != BmcClock::Trust::kNothing;
    if (!node.uses_bmc_clock) return;
    input_.Assume(
        trust == BmcClock::Trust::kDates
            ? "Times are from the BMC's own clock, which may differ from the host's."
            : "The BMC's date is unset or could be read two ways (--date-order), so only its intervals are used.");
  }

  // These return why the line must be skipped, or nothing.
  std::string_view ReadLine(const IpmiLogLine& line, std::uint64_t number) {
    if (line.kind == Kind::kUnknown) return clock_.TakeTimeLine(line.text, number) ? "" : "not an ipmitool reading";
    if (line.kind == Kind::kDetail) return {};
    Node& node = NodeOf(line.host);
    if (line.IsReading()) return ReadSensor(line, number, node);
    if (!node.uses_bmc_clock) return {};
    if (node.bmc_clock.Advance(line.text) && node.power_awaiting_time_w) {
      Sample sample{.device = node.device};
      node.bmc_clock.Stamp(sample);
      Add(sample, Metric::kPowerW, *std::exchange(node.power_awaiting_time_w, std::nullopt));
    }
    return {};
  }

  std::string_view ReadSensor(const IpmiLogLine& line, std::uint64_t number, Node& node) {
    const SensorRow& sensor = line.sensor;
    const bool is_power = sensor.name == node.power_sensor && sensor.unit != SensorUnit::kCelsius;
    const bool is_inlet = sensor.name == node.inlet_sensor && sensor.unit != SensorUnit::kWatts;
    if (sensor.name.empty() || (!is_power && !is_inlet)) {
      input_.CountRecords();
      return {};
    }
    const TimeNs round = (is_power ? node.power_rounds : node.inlet_rounds)++;
    const std::optional<double> unused_w =
        is_power ? std::exchange(node.power_awaiting_time_w, std::nullopt) : std::nullopt;
    if (!sensor.value || !HasRealValue(sensor)) return "the BMC gave no reading";
    if (node.uses_bmc_clock && is_power) {
      node.power_awaiting_time_w = sensor.value;
      return unused_w ? "the reading before has no time" : "";
    }
    const std::optional<ParsedTime> time = clock_.TimeOf(line.stamp, number);
    if (clock_.Timed() && !time) return "unreadable time";
    Sample sample{.device = node.device};
    SetTime(sample, time, round);
    if (node.uses_bmc_clock) node.bmc_clock.Stamp(sample);
    Add(sample, is_power ? Metric::kPowerW : Metric::kTempC, *sensor.value);
    return {};
  }

  void Add(Sample& sample, Metric metric, double value) {
    sample.Set(metric, value);
    input_.CountRecords();
    sink_.AddOne(sample);
  }

  io::Input& input_;
  SampleSink& sink_;
  RoundClock clock_;
  std::map<std::string, Node, std::less<>> nodes_;
  std::string power_problem_;
  bool any_sensor_ = false;
};

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  if (!Contains(head, "Watts") && !Contains(head, "degrees ")) return false;
  IpmiLogParser parser;
  return std::ranges::any_of(Split(head, '\n'), [&](std::string_view text) {
    const IpmiLogLine line = parser.Parse(text);
    return line.IsReading() && line.sensor.unit != SensorUnit::kOther;
  });
}

void Read(io::Input& input, SampleSink& sink) { IpmitoolReader(input, sink).Read(); }

}  // namespace

const Format kIpmitool{"ipmitool", Detect, Read};

}  // namespace gputriage::sources
