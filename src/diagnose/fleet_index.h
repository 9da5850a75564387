#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/finding.h"
#include "telemetry/digest.h"

namespace gputriage::diagnose {

// Finds a host's telemetry under its short or full name. It points into the fleet.
class FleetIndex {
 public:
  explicit FleetIndex(const telemetry::Fleet& fleet);

  // The place in the fleet. Nothing, or null, where there is no such host or a short name fits several.
  std::optional<std::size_t> Position(std::string_view name) const;
  const telemetry::HostDigest* Host(std::string_view name) const;
  const telemetry::DeviceDigest* Gpu(const std::string& host, const GpuIdentity& gpu) const;

  // As the telemetry spells it, where it has the host.
  std::string Spelling(const std::string& name) const;
  // Gives a finding the telemetry's name for its host, and the index, address and UUID of its GPU.
  void Complete(Finding& finding) const;

 private:
  const telemetry::Fleet* fleet_;
  std::multimap<std::string, std::size_t> by_short_name_;
};

}  // namespace gputriage::diagnose
