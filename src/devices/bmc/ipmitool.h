#pragma once

#include <optional>
#include <string>
#include <vector>

#include "devices/bmc.h"
#include "devices/url.h"

namespace gputriage::devices {

// Runs ipmitool against one BMC. The password goes through its environment.
class Ipmitool {
 public:
  struct Answer {
    std::string output;
    std::string complaint;  // empty when the command succeeded
  };

  Ipmitool(std::optional<Url> url, BmcOptions options) : url_(std::move(url)), options_(std::move(options)) {}

  // Throws SystemError when ipmitool is missing, the BMC cannot be reached or time runs out. A command that the BMC
  // refuses is an answer.
  Answer Run(const std::vector<std::string>& command, double timeout_s);

  // The output of `dcmi power reading`. Sessions use the USER level, which some BMCs find too low for this command:
  // it is then asked for at the next level that the account has.
  std::string DcmiPower(double timeout_s);
  // Fetches the BMC's list of sensors, which ipmitool would otherwise do again for each reading. False if refused.
  bool LoadSensorList(double timeout_s);
  // The CSV output of `sdr COMMAND`, using that list.
  std::string Sdr(const std::vector<std::string>& command, double timeout_s);

 private:
  Answer RunOnce(const std::string& cipher_suite, std::size_t level, const std::vector<std::string>& command,
                 double timeout_s) const;

  std::optional<Url> url_;
  BmcOptions options_;
  std::string sensor_list_;
  std::size_t dcmi_level_ = 0;
  bool dcmi_denied_ = false;
  std::vector<std::string> cipher_suites_ = {"17", "3"};  // the stronger first; only one, once it has worked
};

}  // namespace gputriage::devices
