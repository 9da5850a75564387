#pragma once

#include <optional>
#include <string>
#include <vector>

#include "devices/http_client.h"
#include "devices/modbus.h"
#include "io/toml_config.h"

namespace gputriage::live {

enum class PointRole { kSupplyC, kFlow, kHeartbeat };

// One value of the cooling plant that may be written: a Modbus register, or else a Redfish property.
struct PointConfig {
  std::string name;
  PointRole role = PointRole::kSupplyC;
  std::optional<devices::ModbusRegister> modbus;
  devices::Url redfish_url;
  std::string redfish_property;  // such as SupplyTemperatureControlCelsius/SetPoint
  devices::HttpOptions http;
  double min = 0;  // in the device's own unit, after the scale
  double max = 0;
  double max_change_per_minute = 0;
  double step = 0;  // only multiples of this are written
  double timeout_s = 0;
};

struct ClockLimits {
  unsigned min_mhz = 0;
  unsigned max_mhz = 0;
};

// What is absent here is never written.
struct ActuatorConfig {
  std::string state_dir;  // for the journal and the audit log; only advice can do without
  std::optional<ClockLimits> clocks;
  std::string haproxy_address;  // a socket's path, or HOST:PORT
  std::vector<PointConfig> points;
  std::string lock_dir;  // the same for every controller of a machine

  const PointConfig* Point(PointRole role) const;  // null where none is listed
};

// The top-level keys that ReadActuatorConfig reads, for ConfigTable::Load.
io::ConfigTable::Keys ActuatorTableNames();
ActuatorConfig ReadActuatorConfig(const io::ConfigTable& root);

}  // namespace gputriage::live
