#include "sources/csv/csv_reader.h"
#include "sources/csv/table_plan.h"
#include "sources/formats.h"

// One reader serves all three: they differ only in what their columns are called.

namespace gputriage::sources {
namespace {

std::optional<ColumnRoles> Roles(std::string_view head, const io::ReadOptions& options) {
  const auto layout = DetectTelemetryTable(head, options);
  return layout ? std::optional(AssignRoles(layout->header)) : std::nullopt;
}

bool IsNvidiaSmiCsv(std::string_view head, const io::ReadOptions& options) {
  const auto roles = Roles(head, options);
  return roles && roles->from_nvidia_smi;
}

bool IsTidyCsv(std::string_view head, const io::ReadOptions& options) {
  const auto roles = Roles(head, options);
  return roles && roles->tidy_version;
}

bool IsGenericCsv(std::string_view head, const io::ReadOptions& options) { return Roles(head, options).has_value(); }

}  // namespace

const Format kNvidiaSmiCsv{"nvidia-smi-csv", IsNvidiaSmiCsv, ReadTelemetryCsv};
const Format kTidyCsv{"tidy-csv", IsTidyCsv, ReadTelemetryCsv};
const Format kGenericCsv{"csv", IsGenericCsv, ReadTelemetryCsv};

}  // namespace gputriage::sources
