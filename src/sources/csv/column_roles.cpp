#include "sources/csv/column_roles.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace gputriage::sources {
namespace {

void AddReading(ColumnRoles& roles, const PlannedColumn& column) {
  const auto owns = [&](const ColumnGroup& group) {
    return group.of_node == column.meaning.of_node && group.gpu == column.meaning.gpu;
  };
  // Columns arrive sorted by device.
  if (roles.groups.empty() || !owns(roles.groups.back())) {
    roles.groups.push_back({.of_node = column.meaning.of_node, .gpu = column.meaning.gpu});
  }
  roles.groups.back().readings.push_back(column);
}

void Assign(ColumnRoles& roles, const PlannedColumn& column) {
  const std::map<Role, std::optional<PlannedColumn>*> singles = {
      {Role::kTime, &roles.time},   {Role::kDate, &roles.date},          {Role::kElapsed, &roles.elapsed},
      {Role::kRound, &roles.round}, {Role::kGpuCount, &roles.gpu_count}, {Role::kTidyVersion, &roles.tidy_version}};
  const Role role = column.meaning.role;
  if (const auto single = singles.find(role); single != singles.end()) {
    *single->second = column;
  } else if (role >= Role::kHost && role <= Role::kModel) {
    roles.names.push_back(column);
  } else {
    AddReading(roles, column);
  }
}

}  // namespace

bool ColumnRoles::NamesGpu() const {
  return std::any_of(names.begin(), names.end(), [](const PlannedColumn& column) {
    return column.meaning.role >= Role::kGpu && column.meaning.role <= Role::kPci;
  });
}

bool ColumnRoles::IsTelemetry() const {
  for (const ColumnGroup& group : groups) {
    for (const PlannedColumn& column : group.readings) {
      const bool is_main = column.meaning.role == Role::kMetric &&
                           (column.meaning.metric <= Metric::kSmClockMhz || column.meaning.metric == Metric::kEnergyJ);
      if (is_main || from_nvidia_smi) return true;
    }
  }
  return false;
}

ColumnRoles AssignRoles(const std::vector<std::string>& header) {
  ColumnRoles roles;
  std::map<std::tuple<bool, int, Role, Metric, std::uint16_t>, PlannedColumn> best;
  bool is_wide = false;
  for (std::size_t position = 0; position < header.size(); ++position) {
    const ColumnMeaning meaning = RecogniseColumn(header[position]);
    roles.from_nvidia_smi |= meaning.is_nvidia_smi_field;
    is_wide |= meaning.gpu.has_value();
    if (meaning.role == Role::kUnknown) {
      if (!header[position].empty()) roles.unknown.push_back(header[position]);
      continue;
    }
    const auto [kept, is_new] =
        best.try_emplace({meaning.of_node, meaning.gpu.value_or(-1), meaning.role, meaning.metric, meaning.reason},
                         PlannedColumn{position, meaning});
    if (is_new) continue;
    PlannedColumn worse{position, meaning};
    if (meaning.rank < kept->second.meaning.rank) std::swap(kept->second, worse);
    if (header[worse.position] != header[kept->second.position]) roles.unknown.push_back(header[worse.position]);
  }
  for (const auto& [key, column] : best) {
    const ColumnMeaning& meaning = column.meaning;
    // Beside gpu3_power, a plain "power" is a total or a mean, and a plain "index" numbers the rows.
    const bool is_row_gpu =
        !meaning.gpu && !meaning.of_node &&
        (meaning.role <= Role::kReasonsKnown || (meaning.role >= Role::kGpu && meaning.role <= Role::kSerial));
    if (is_wide && is_row_gpu) {
      roles.unknown.push_back(header[column.position]);
    } else {
      Assign(roles, column);
    }
  }
  return roles;
}

}  // namespace gputriage::sources
