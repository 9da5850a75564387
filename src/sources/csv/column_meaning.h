#pragma once

#include <optional>
#include <string_view>

#include "sources/csv/units.h"

namespace gputriage::sources {

enum class Role : std::uint8_t {
  kUnknown,
  kMetric,
  kReasonMask,
  kReasonFlag,
  kReasonsKnown,
  kTime,
  kDate,
  kElapsed,
  kRound,
  kHost,
  kGpu,  // an index, or anything else that names a GPU
  kUuid,
  kPci,
  kSerial,
  kModel,
  kGpuCount,
  kTidyVersion,
};

// What a column's name says about its cells.
struct ColumnMeaning {
  Role role = Role::kUnknown;
  Metric metric = Metric::kTempC;
  std::uint16_t reason = 0;  // of a kReasonFlag
  bool of_node = false;
  int rank = 0;            // of several columns that mean the same, the lowest is used
  std::optional<int> gpu;  // in a wide table
  Conversion conversion;
  bool has_unit = false;
  bool says_utc = false;
  bool is_nvidia_smi_field = false;  // whether or not it is one that is used
};

// Knows nvidia-smi's field names and the names that people give their own columns. A name with a word that it
// does not know stays unknown: a column left out is reported, while a wrong guess would not be.
ColumnMeaning RecogniseColumn(std::string_view name);

}  // namespace gputriage::sources
