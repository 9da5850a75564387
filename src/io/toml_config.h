#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace gputriage::io {

// Both ends are allowed.
struct Range {
  double low = 0;
  double high = 0;
};

// A table of a TOML file. Whoever opens one lists its keys, so a slip is reported before anything is read.
// Every problem throws InputError with the file and line. A getter without a fallback requires its key.
class ConfigTable {
 public:
  using Keys = std::vector<std::string>;

  // The file may also say `version`, which must not be above `newest_version`.
  static ConfigTable Load(const std::string& path, Keys keys, int newest_version = 1);

  bool Has(std::string_view key) const;
  double Number(std::string_view key, Range range, std::optional<double> fallback = {}) const;
  std::int64_t Integer(std::string_view key, Range range, std::optional<std::int64_t> fallback = {}) const;
  double DurationS(std::string_view key, Range range_s, std::optional<double> fallback_s = {}) const;  // "90s"
  std::optional<TimeNs> Time(
      std::string_view key) const;  // a date or a time, in quotes or not; UTC unless it has a zone
  bool Flag(std::string_view key, std::optional<bool> fallback = {}) const;
  std::string Text(std::string_view key, const std::optional<std::string>& fallback = {}) const;
  std::string Choice(std::string_view key, const Keys& choices, const std::optional<std::string>& fallback = {}) const;

  // These are empty where the key is absent.
  std::vector<double> Numbers(std::string_view key, Range range) const;
  std::vector<std::string> Texts(std::string_view key) const;
  ConfigTable Table(std::string_view key, const Keys& keys) const;
  std::vector<ConfigTable> Tables(std::string_view key, const Keys& keys) const;

  // For the caller's own rules: "FILE:LINE: KEY PROBLEM."
  [[noreturn]] void Fail(std::string_view key, std::string_view problem) const;

 private:
  struct Place;
  explicit ConfigTable(Place place);

  std::shared_ptr<const Place> place_;
};

}  // namespace gputriage::io
