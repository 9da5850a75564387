#pragma once

#include <memory>
#include <optional>
#include <string>

namespace gputriage::devices {

// Where the password may come from. A command that is run on the user's behalf should not inherit it.
inline constexpr const char* kBmcPasswordVariable = "GPUTRIAGE_BMC_PASSWORD";

struct BmcOptions {
  // "local", "ipmi://HOST[:PORT]" or "https://HOST[:PORT][/redfish/v1/Chassis/ID]". OpenBmc refuses one that holds
  // credentials, so it may be printed.
  std::string address;
  std::string user;
  std::string password;      // never to be printed or stored
  std::string power_sensor;  // IPMI: the sensor to read instead of DCMI
  std::string ca_file;       // Redfish: trusted instead of the system's certificates
  bool verify_tls = true;
  double timeout_s = 15;  // for each request
};

struct BmcReading {
  std::optional<double> power_w;
  std::optional<double> inlet_c;
};

// A node's management controller.
class Bmc {
 public:
  virtual ~Bmc() = default;

  // Blocks, for seconds at times; the first call also finds the sensors. Throws SystemError when the BMC does not
  // answer or gives no reading at all, and may be called again afterwards.
  virtual BmcReading Read() = 0;

  // Where the power comes from, such as "IPMI sensor Total Power". Empty until it is known.
  virtual std::string PowerSource() const { return {}; }
};

// Does not contact the BMC. Throws UsageError for options that cannot work.
std::unique_ptr<Bmc> OpenBmc(const BmcOptions& options);

}  // namespace gputriage::devices
