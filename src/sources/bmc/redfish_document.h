#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/json.h"
#include "model/sample.h"

namespace gputriage::sources {

struct RedfishGpuReading {
  int position = 0;  // on the baseboard, from 0. The driver may number the GPUs in another order.
  Metric metric = Metric::kTempC;
  double value = 0;
};

// What one Power, Thermal, EnvironmentMetrics, ThermalMetrics or Sensor resource says.
struct RedfishReadings {
  enum class Owner { kNode, kGpu, kOtherPart, kUnknown };

  Owner owner = Owner::kUnknown;
  std::string owner_name;  // the chassis or processor in @odata.id
  std::optional<double> node_power_w;
  std::optional<double> node_energy_j;
  std::optional<double> inlet_c;
  std::string inlet_sensor;
  std::vector<RedfishGpuReading> gpus;
};

RedfishReadings ReadRedfishDocument(io::JsonValue document);

// "Power" from "/redfish/v1/Chassis/1/Power/".
std::string_view LastPathPart(std::string_view path);

}  // namespace gputriage::sources
