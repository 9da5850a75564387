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

  // Fetches the BMC's list of sensors, which ipmitool would otherwise do again for each reading. False if refused.
  bool LoadSensorList(double timeout_s);
  // The CSV output of `sdr COMMAND`, using that list.
  std::string Sdr(const std::vector<std::string>& command, double timeout_s);

 private:
  Answer RunWithSuite(const std::string& cipher_suite, const std::vector<std::string>& command, double timeout_s) const;

  std::optional<Url> url_;
  BmcOptions options_;
  std::string sensor_list_;
  std::vector<std::string> cipher_suites_ = {"17", "3"};  // the stronger first; only one, once it has worked
};

}  // namespace gputriage::devices
