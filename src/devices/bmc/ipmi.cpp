#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "devices/bmc/ipmitool.h"
#include "devices/bmc/protocols.h"
#include "sources/bmc/ipmi_text.h"
#include "sources/bmc/sensor_names.h"

namespace gputriage::devices {
namespace {

using sources::SensorUnit;
using Sensors = std::map<std::string, std::optional<double>>;

struct Listing {
  Sensors watts;
  Sensors celsius;
};

Listing ParseListing(std::string_view output) {
  Listing listing;
  for (const std::string_view line : Split(output, '\n')) {
    const auto row = sources::ParseSensorRow(line);
    if (!row || row->unit == SensorUnit::kOther) continue;
    (row->unit == SensorUnit::kWatts ? listing.watts : listing.celsius).emplace(row->name, row->value);
  }
  return listing;
}

std::vector<std::string> Names(const Sensors& sensors) {
  std::vector<std::string> names;
  for (const auto& [name, value] : sensors) names.push_back(name);
  return names;
}

std::optional<double> RealValue(const Sensors& sensors, const std::string& name, bool (*is_real)(double)) {
  const auto sensor = sensors.find(name);
  const std::optional<double> value = sensor == sensors.end() ? std::nullopt : sensor->second;
  return value && is_real(*value) ? value : std::nullopt;
}

class IpmiBmc final : public Bmc {
 public:
  IpmiBmc(const std::optional<Url>& url, const BmcOptions& options) : tool_(url, options), options_(options) {}

  BmcReading Read() override {
    if (listings_left_ > 0) FindSensors();
    // The meter that first gives a value is kept: two meters of one node disagree.
    const bool may_use_dcmi = meter_ != Meter::kSensor && options_.power_sensor.empty();
    BmcReading reading = ReadSensors();
    if (may_use_dcmi) {
      const std::optional<double> dcmi_w = ReadDcmi();
      if (dcmi_w) meter_ = Meter::kDcmi;
      if (meter_ == Meter::kDcmi) reading.power_w = dcmi_w;
    }
    if (meter_ == Meter::kUndecided && reading.power_w) meter_ = Meter::kSensor;
    if (meter_ == Meter::kUndecided && !(reading.inlet_c && told_of_no_power_)) FailWithoutPower();
    if (!reading.power_w && !reading.inlet_c) throw SystemError(options_.address + ": the BMC gave no reading.");
    return reading;
  }

  std::string PowerSource() const override {
    if (meter_ == Meter::kUndecided) return {};
    return meter_ == Meter::kDcmi ? "IPMI DCMI" : "IPMI sensor " + Printable(power_sensor_);
  }

 private:
  enum class Meter { kUndecided, kDcmi, kSensor };

  void FindSensors() {
    constexpr double kListingTimeouts = 4;          // a few hundred sensors take a request each
    tool_.Run({"mc", "info"}, options_.timeout_s);  // a BMC that cannot be reached uses up no try
    --listings_left_;
    const double timeout_s = options_.timeout_s * kListingTimeouts;
    if (!tool_.LoadSensorList(timeout_s)) return;
    const Listing listing = ParseListing(tool_.Sdr({"list"}, timeout_s));
    watt_sensors_ = Names(listing.watts);
    const std::vector<std::string> best = sources::NodePowerSensors(watt_sensors_);
    if (listing.watts.contains(options_.power_sensor)) power_sensor_ = options_.power_sensor;
    if (options_.power_sensor.empty() && best.size() == 1) power_sensor_ = best.front();
    inlet_sensor_ = sources::InletSensor(Names(listing.celsius));
    if (!listing.watts.empty() || !listing.celsius.empty()) listings_left_ = 0;
  }

  BmcReading ReadSensors() {
    std::vector<std::string> names;
    if (!inlet_sensor_.empty()) names.push_back(inlet_sensor_);
    if (!power_sensor_.empty() && meter_ != Meter::kDcmi) names.push_back(power_sensor_);
    if (names.empty()) return {};
    names.insert(names.begin(), "get");
    const Listing listing = ParseListing(tool_.Sdr(names, options_.timeout_s));
    return {RealValue(listing.watts, power_sensor_, sources::IsRealNodePower),
            RealValue(listing.celsius, inlet_sensor_, sources::IsRealInlet)};
  }

  std::optional<double> ReadDcmi() {
    const auto power_w = sources::ParseDcmiPower(tool_.DcmiPower(options_.timeout_s));
    return power_w && sources::IsRealNodePower(*power_w) ? power_w : std::nullopt;
  }

  [[noreturn]] void FailWithoutPower() {
    constexpr std::size_t kNamesShown = 12;
    told_of_no_power_ = true;
    const std::string problem = options_.power_sensor.empty()
                                    ? "neither DCMI nor one sensor clearly gives the node's power"
                                    : fmt::format("no sensor {} gives watts", Quoted(options_.power_sensor));
    const std::string remedy = watt_sensors_.empty()
                                   ? "The BMC lists no sensor in watts"
                                   : "Name the right one with --bmc-sensor: " + ListSome(watt_sensors_, kNamesShown);
    throw SystemError(fmt::format("{}: {}. {}.", options_.address, problem, Printable(remedy)));
  }

  Ipmitool tool_;
  BmcOptions options_;
  int listings_left_ = 2;
  std::vector<std::string> watt_sensors_;
  std::string power_sensor_;
  std::string inlet_sensor_;
  Meter meter_ = Meter::kUndecided;
  bool told_of_no_power_ = false;
};

}  // namespace

std::unique_ptr<Bmc> OpenIpmi(const std::optional<Url>& url, const BmcOptions& options) {
  constexpr std::size_t kLongestPasswordBytes = 20;
  if (url && options.user.empty())
    throw UsageError("IPMI over the network needs a user and a password (--bmc-credentials-file).");
  if (url && options.password.size() > kLongestPasswordBytes)
    throw UsageError("an IPMI password has at most 20 bytes.");
  return std::make_unique<IpmiBmc>(url, options);
}

}  // namespace gputriage::devices
