#pragma once

#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/site/site.h"

namespace gputriage::test::site {

inline constexpr std::array kLedgerLines{"down", "unallocated", "hung",    "idle",
                                         "lost", "slowed",      "working", "unobserved"};

// What `diagnose --json` says.
class Answer {
 public:
  explicit Answer(const ScratchDir& dir, std::vector<std::string> flags = {});
  explicit Answer(const Site& site, std::vector<std::string> flags = {});
  explicit Answer(std::vector<std::string> arguments);

  const nlohmann::json& operator[](const char* key) const { return json_.at(key); }
  double Hours(const std::string& line) const;
  double Kwh(const std::string& line) const;

  // The warnings and critical findings, of all hosts or of one.
  std::vector<nlohmann::json> Alarms(const std::string& host = "") const;
  // The one finding of this kind on this host. Throws, naming all the findings, if there is none or several.
  nlohmann::json Only(const std::string& kind, const std::string& host = "gpu01") const;
  nlohmann::json JobRun(int id) const;
  // A line for each finding, for a failure's message.
  std::string Listing() const;

 private:
  nlohmann::json json_;
};

// Expects the two to be alike in every key, with numbers equal to one part in a million.
void ExpectAlike(const nlohmann::json& actual, const nlohmann::json& expected, const std::string& where = "");

}  // namespace gputriage::test::site
