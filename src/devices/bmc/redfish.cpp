#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "devices/bmc/protocols.h"
#include "devices/http_client.h"
#include "sources/bmc/redfish_document.h"
#include "sources/bmc/sensor_names.h"

namespace gputriage::devices {
namespace {

using Paths = std::vector<std::string>;
using sources::LastPathPart;

// The resources that a chassis's readings are in. Either may be empty.
struct Sources {
  std::string power;
  std::string inlet;
  std::string forbidden;  // an account or a licence may open only some of them
};

std::string Link(io::JsonValue value) {
  std::string_view path = value.Member("@odata.id").String().value_or("");
  while (path.ends_with('/')) path.remove_suffix(1);
  return std::string(path.starts_with('/') ? path : "");
}

HttpOptions HttpOptionsOf(const BmcOptions& options) {
  return {.user = options.user,
          .password = options.password,
          .headers = {{"Accept", "application/json"}},
          .ca_file = options.ca_file,
          .verify_tls = options.verify_tls,
          .timeout_s = options.timeout_s};
}

class RedfishBmc final : public Bmc {
 public:
  RedfishBmc(Url url, const BmcOptions& options) : url_(std::move(url)), http_(url_, HttpOptionsOf(options)) {}

  BmcReading Read() override {
    // After a few searches in vain, the inlet temperature alone is better than nothing.
    constexpr int kMostSearches = 2;
    if (sources_.power.empty() && (sources_.inlet.empty() || searches_ < kMostSearches)) {
      sources_ = FindSources();
      ++searches_;
      if (sources_.power.empty()) Fail("no chassis reports the node's power. Try IPMI");
    }
    BmcReading reading;
    try {
      reading.inlet_c = Readings(sources_.inlet).inlet_c;
    } catch (const SystemError&) {
      if (sources_.power.empty()) throw;  // otherwise the power may still come
    }
    reading.power_w = Readings(sources_.power).node_power_w;
    if (!reading.power_w && !reading.inlet_c) Fail("the BMC gave no reading");
    return reading;
  }

  std::string PowerSource() const override {
    return sources_.power.empty() ? "" : "Redfish " + Printable(sources_.power);
  }

 private:
  [[noreturn]] void Fail(std::string_view problem) const {
    throw SystemError(fmt::format("{}: {}.", url_.Origin(), Printable(problem)));
  }

  // Nothing for a resource that is not there. The value lasts until the next call.
  // With `forbidden`, one that the account may not read is noted there and counts as missing too.
  io::JsonValue Fetch(const std::string& path, std::string* forbidden = nullptr) {
    constexpr std::string_view kRefused = "the BMC refused the user and password (--bmc-credentials-file)";
    if (path.empty()) return {};
    if (refused_) Fail(kRefused);
    const HttpResponse response = http_.Get(path);
    // Trying a wrong password again would only get the account locked.
    refused_ = response.status == 401 && !accepted_;
    if (response.status == 401) Fail(kRefused);
    if (response.status == 404 || response.status == 410 || response.status == 501) return {};
    if (response.status == 403 && forbidden != nullptr) {
      *forbidden = path;
      return {};
    }
    if (!response.Succeeded()) Fail(fmt::format("{} answered with HTTP status {}", path, response.status));
    accepted_ = true;
    const io::JsonValue document = parser_.Parse(response.body);
    if (!document.Exists()) Fail(path + " is not JSON");
    return document;
  }

  sources::RedfishReadings Readings(const std::string& path) { return sources::ReadRedfishDocument(Fetch(path)); }

  Paths Members(const std::string& collection, std::string* forbidden = nullptr) {
    constexpr int kMostPages = 50;
    Paths members;
    std::string next = collection;
    for (int page = 0; page < kMostPages && !next.empty(); ++page) {
      const io::JsonValue document = Fetch(next, forbidden);
      document.Member("Members").ForEachItem([&](io::JsonValue member) { members.push_back(Link(member)); });
      next = document.Member("Members@odata.nextLink").String().value_or("");
    }
    return members;
  }

  void Probe(const Paths& paths, Sources& sources) {
    for (const std::string& path : paths) {
      if (!sources.power.empty() && !sources.inlet.empty()) return;
      const sources::RedfishReadings readings = sources::ReadRedfishDocument(Fetch(path, &sources.forbidden));
      if (sources.power.empty() && readings.node_power_w) sources.power = path;
      if (sources.inlet.empty() && readings.inlet_c) sources.inlet = path;
    }
  }

  // The members whose names promise the node's power or inlet. Fetching them all would take minutes.
  Paths PromisingSensors(const std::string& collection, std::string& forbidden) {
    Paths members = Members(collection, &forbidden);
    std::vector<std::string> names;
    for (const std::string& member : members) names.emplace_back(LastPathPart(member));
    const std::vector<std::string> power = sources::NodePowerSensors(names);
    const std::string inlet = sources::InletSensor(names);
    std::erase_if(members, [&](const std::string& member) {
      return LastPathPart(member) != inlet && (power.size() != 1 || LastPathPart(member) != power.front());
    });
    return members;
  }

  Sources SourcesOf(const std::string& chassis_path) {
    const io::JsonValue chassis = Fetch(chassis_path);
    const std::string_view type = chassis.Member("ChassisType").String().value_or("");
    if (type == "Zone" || type == "Component" || sources::NamesComponent(type)) return {};
    const std::string thermal = Link(chassis.Member("ThermalSubsystem"));
    const std::string sensors = Link(chassis.Member("Sensors"));
    Sources sources;
    Probe({Link(chassis.Member("EnvironmentMetrics")), Link(chassis.Member("Power")),
           thermal.empty() ? "" : thermal + "/ThermalMetrics", Link(chassis.Member("Thermal"))},
          sources);
    if (sources.power.empty() || sources.inlet.empty()) Probe(PromisingSensors(sensors, sources.forbidden), sources);
    // Passing over this chassis could leave its enclosure to be taken for the node.
    if (sources.power.empty() && !sources.forbidden.empty())
      Fail(sources.forbidden + " answered with HTTP status 403. Check the account's role and the BMC's licence");
    return sources;
  }

  Sources FindSources() {
    const bool named = Contains(url_.path, "/Chassis/");
    Sources best;
    Paths with_power;
    for (const std::string& chassis : named ? Paths{url_.path} : Members("/redfish/v1/Chassis")) {
      if (sources::NamesComponent(LastPathPart(chassis))) continue;
      const Sources sources = SourcesOf(chassis);
      if (!sources.power.empty() || (best.power.empty() && best.inlet.empty())) best = sources;
      if (!sources.power.empty()) with_power.push_back(chassis);
    }
    if (with_power.size() > 1) {
      Fail("several chassis report power. Add this node's to the address: " + ListSome(with_power, with_power.size()));
    }
    return best;
  }

  Url url_;
  HttpClient http_;
  io::JsonParser parser_;
  Sources sources_;
  int searches_ = 0;
  bool accepted_ = false;
  bool refused_ = false;
};

}  // namespace

std::unique_ptr<Bmc> OpenRedfish(const Url& url, const BmcOptions& options) {
  return std::make_unique<RedfishBmc>(url, options);
}

}  // namespace gputriage::devices
