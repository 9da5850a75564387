#include "sources/bmc/ipmi_log_line.h"

#include <algorithm>

#include "base/text.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

using Kind = IpmiLogLine::Kind;
constexpr std::size_t kNowhere = std::string_view::npos;

bool MayStartWithTime(std::string_view text) {
  constexpr std::size_t kEpochDigits = 10;
  const std::size_t colon = text.find(':');
  if (colon != kNowhere && colon > 0 && colon + 1 < text.size() && IsDigit(text[colon - 1]) && IsDigit(text[colon + 1]))
    return true;
  return text.size() > kEpochDigits && AllDigits(text.substr(text.starts_with('[') ? 1 : 0, kEpochDigits));
}

std::string_view TakeStamp(std::string_view& text) {
  constexpr std::size_t kLongestStamp = 48;
  constexpr std::string_view kSeparators = " \t,;|";
  if (!MayStartWithTime(text) || LooksLikeTime(BareTime(text))) return {};
  for (std::size_t end = kLongestStamp; (end = text.find_last_of(kSeparators, end)) != kNowhere && end > 0; --end) {
    const std::string_view stamp = text.substr(0, end);
    if (!LooksLikeTime(BareTime(stamp))) continue;
    text.remove_prefix(std::min(text.find_first_not_of(kSeparators, end), text.size()));
    return stamp;
  }
  return {};
}

std::string_view TakeHost(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  if (word.size() < 2 || !word.ends_with(':') || word == "Error:") return {};
  text = Trim(text.substr(word.size()));
  return word.substr(0, word.size() - 1);
}

}  // namespace

IpmiLogLine IpmiLogParser::Parse(std::string_view line) {
  IpmiLogLine result{.text = Trim(line)};
  result.stamp = TakeStamp(result.text);
  result.host = TakeHost(result.text);
  if (result.stamp.empty() && !result.host.empty()) result.stamp = TakeStamp(result.text);
  const std::string_view text = result.text;
  if (text.empty() || text.starts_with("Locating sensor") || text.starts_with("Sensor Threshold")) {
    result.kind = Kind::kDetail;
  } else if (const auto row = ParseSensorRow(text)) {
    result.kind = Kind::kSensor;
    result.sensor = *row;
  } else if (const std::size_t colon = text.find(':'); colon != kNowhere) {
    ParseLabelled(Trim(text.substr(0, colon)), Trim(text.substr(colon + 1)), result);
  }
  return result;
}

void IpmiLogParser::ParseLabelled(std::string_view label, std::string_view value, IpmiLogLine& line) {
  if (label == kDcmiPowerLabel) {
    line.sensor = {kDcmiPowerLabel, SensorUnit::kWatts, ParseDcmiPower(line.text)};
    if (line.sensor.value) line.kind = Kind::kDcmiPower;
  } else if (label == "IPMI timestamp") {
    line.kind = Kind::kDcmiTime;
    line.text = Trim(value.substr(0, value.find("Sampling period")));  // 1.8.19 leaves out the newline
  } else if (label == "Sensor ID") {
    line.kind = Kind::kDetail;
    block_sensor_ = Trim(value.substr(0, value.rfind("(0x")));
    block_host_ = line.host;
  } else if (label == "Sensor Reading" && !block_sensor_.empty() && block_host_ == line.host) {
    // "7000 (+/- 25) Watts"
    line.kind = Kind::kSensor;
    line.sensor.name = block_sensor_;
    SetSensorReading(value.substr(0, value.find(' ')), Trim(value.substr(value.find(')') + 1)), line.sensor);
  } else if (Contains(label, "ampling period") || label.starts_with("Average power") ||
             label.starts_with("Power reading") || (!block_sensor_.empty() && !MayStartWithTime(line.text))) {
    line.kind = Kind::kDetail;
  }
}

}  // namespace gputriage::sources
