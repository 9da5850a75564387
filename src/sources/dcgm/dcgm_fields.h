#pragma once

#include <cstdint>
#include <string_view>

#include "model/sample.h"

namespace gputriage::sources {

// A DCGM field that is read, and how it becomes part of a sample.
struct DcgmField {
  enum class Role : std::uint8_t {
    kReading,
    kFallback,  // read only where the source has no kReading field for the same metric
    kReasons,   // the mask of clock event reasons; `metric` means nothing
    kJobId,     // jobstats' series whose value is the Slurm job; `metric` means nothing
  };

  std::string_view name;        // without "DCGM_FI_"
  std::string_view short_name;  // in dcgmi dmon
  Metric metric = Metric::kTempC;
  std::string_view unit;  // DCGM's own
  double scale = 1;       // from that to the metric's
  Role role = Role::kReading;
  std::string_view exporter_v1;  // the name in version 1 of dcgm-exporter, which it still offers, or in jobstats
  bool has_two_units = false;    // RatioUnits makes a percentage of its value, for Store

  bool DiffersBySlice() const { return role == Role::kJobId || (Bit(metric) & kSliceMetrics) != 0; }
  // False for NaN and for DCGM's blank values, which stand for "not supported" and the like.
  bool IsReading(double value) const;
  // Does nothing unless the value is a reading.
  void Store(double value, Sample& sample) const;
};

// In any letter case. Null for a field that is not read.
const DcgmField* FindDcgmField(std::string_view name);
const DcgmField* FindDcgmShortName(std::string_view short_name);

// Also true for fields that are not read.
bool IsDcgmName(std::string_view name);
bool MentionsDcgm(std::string_view text);

}  // namespace gputriage::sources
