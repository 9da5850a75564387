#include "diagnose/site/answer.h"

#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>

#include "support/program.h"

namespace gputriage::test::site {

Answer::Answer(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "diagnose");
  json_ = RunJson(std::move(arguments));
}

Answer::Answer(const ScratchDir& dir, std::vector<std::string> flags) {
  flags.push_back(dir.Path());
  *this = Answer(std::move(flags));
}

Answer::Answer(const Site& site, std::vector<std::string> flags) {
  const ScratchDir dir;
  WriteSite(site, dir);
  *this = Answer(dir, std::move(flags));
}

double Answer::Hours(const std::string& line) const { return json_.at("ledger").at("gpu_hours").at(line); }
double Answer::Kwh(const std::string& line) const { return json_.at("ledger").at("kwh").at(line); }

std::vector<nlohmann::json> Answer::Alarms(const std::string& host) const {
  std::vector<nlohmann::json> alarms;
  for (const nlohmann::json& finding : json_.at("findings")) {
    if (finding.at("severity") != "info" && (host.empty() || finding.at("host") == host)) alarms.push_back(finding);
  }
  return alarms;
}

nlohmann::json Answer::Only(const std::string& kind, const std::string& host) const {
  std::vector<nlohmann::json> found;
  for (const nlohmann::json& finding : json_.at("findings")) {
    if (finding.at("kind") == kind && finding.at("host") == host) found.push_back(finding);
  }
  if (found.size() != 1) throw std::runtime_error("not one " + kind + " on " + host + " among:\n" + Listing());
  return found.front();
}

nlohmann::json Answer::JobRun(int id) const {
  for (const nlohmann::json& job : json_.at("jobs")) {
    if (job.at("id") == std::to_string(id)) return job;
  }
  throw std::runtime_error("no job " + std::to_string(id));
}

std::string Answer::Listing() const {
  std::string text;
  for (const nlohmann::json& finding : json_.at("findings")) {
    for (const char* key : {"severity", "state", "kind", "host", "gpu", "gpu_hours_lost", "message"}) {
      text += finding.at(key).dump() + " ";
    }
    text += "\n";
  }
  return text;
}

void ExpectAlike(const nlohmann::json& actual, const nlohmann::json& expected, const std::string& where) {
  if (actual.is_number() && expected.is_number()) {
    const double value = expected;
    EXPECT_NEAR(actual.get<double>(), value, 1e-6 * std::max(1.0, std::abs(value))) << where;
  } else if (actual.is_object() && expected.is_object() && actual.size() == expected.size()) {
    for (const auto& item : expected.items())
      ExpectAlike(actual.at(item.key()), item.value(), where + "/" + item.key());
  } else if (actual.is_array() && expected.is_array() && actual.size() == expected.size()) {
    for (std::size_t i = 0; i < expected.size(); ++i)
      ExpectAlike(actual[i], expected[i], where + "/" + std::to_string(i));
  } else {
    EXPECT_EQ(actual.dump(), expected.dump()) << where;
  }
}

}  // namespace gputriage::test::site
