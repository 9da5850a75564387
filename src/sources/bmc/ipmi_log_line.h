#pragma once

#include <string>
#include <string_view>

#include "sources/bmc/ipmi_text.h"

namespace gputriage::sources {

// A line of ipmitool's saved output, with what scripts put before it.
struct IpmiLogLine {
  enum class Kind { kUnknown, kDetail, kSensor, kDcmiPower, kDcmiTime };

  Kind kind = Kind::kUnknown;
  std::string_view stamp;
  std::string_view host;  // from pdsh or clush
  std::string_view text;  // without those; for kDcmiTime, the BMC's time alone
  SensorRow sensor;       // kDcmiPower is a sensor named kDcmiPowerLabel

  bool IsReading() const { return kind == Kind::kSensor || kind == Kind::kDcmiPower; }
};

// Remembers the sensor that a block of `sensor get`, `sdr get` or -v is about. A result lasts until the next call.
class IpmiLogParser {
 public:
  IpmiLogLine Parse(std::string_view line);

 private:
  void ParseLabelled(std::string_view label, std::string_view value, IpmiLogLine& line);

  std::string block_sensor_;
  std::string block_host_;
};

}  // namespace gputriage::sources
