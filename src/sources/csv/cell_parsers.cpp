#include "sources/csv/cell_parsers.h"

#include <charconv>

#include "io/number.h"
#include "model/gpu_identity.h"
#include "model/serial_number.h"

namespace gputriage::sources {
namespace {

// "3", "3.0", "gpu3", "GPU 3", "card3", "cuda:3".
std::optional<int> ParseGpuIndex(std::string_view cell) {
  for (const std::string_view prefix : {"gpu", "card", "nvidia", "cuda", "device"}) {
    if (!EqualsIgnoreCase(cell.substr(0, prefix.size()), prefix)) continue;
    cell.remove_prefix(std::min(cell.find_first_not_of(" _:-#", prefix.size()), cell.size()));
  }
  return AsGpuIndex(io::ParseInteger(cell));
}

}  // namespace

std::optional<std::uint16_t> ParseReasonMask(std::string_view cell) {
  if (cell.size() > 2 && cell[0] == '0' && ToLower(cell[1]) == 'x') {
    std::uint64_t mask = 0;
    const auto [end, error] = std::from_chars(cell.data() + 2, cell.data() + cell.size(), mask, 16);
    if (error != std::errc() || end != cell.data() + cell.size()) return std::nullopt;
    return mask & reason::kAll;
  }
  const auto mask = io::ParseInteger(cell);
  constexpr std::int64_t kFirstBlankValue = 0x7ffffff0;
  if (!mask || *mask < 0 || *mask >= kFirstBlankValue) return std::nullopt;
  return *mask & reason::kAll;
}

std::optional<bool> ParseReasonFlag(std::string_view cell) {
  for (const std::string_view off : {"Not Active", "0", "false", "no", "inactive", "0.0"}) {
    if (cell == off || EqualsIgnoreCase(cell, off)) return false;
  }
  for (const std::string_view on : {"Active", "1", "true", "yes", "1.0"}) {
    if (EqualsIgnoreCase(cell, on)) return true;
  }
  return std::nullopt;
}

std::optional<double> ParseHealthWord(std::string_view cell) {
  if (const auto flag = ParseReasonFlag(cell)) return *flag ? 1 : 0;
  double value = 0;
  for (const std::string_view action : {"None", "Reset", "Reboot", "Drain P2P", "Drain and Reset"}) {
    if (EqualsIgnoreCase(cell, action)) return value;
    ++value;
  }
  return std::nullopt;
}

std::optional<TimeNs> ParseTimeOfDay(std::string_view cell) {
  // Two parts could be hours and minutes, or the minutes and seconds that a spreadsheet leaves of a timestamp.
  if (Split(cell, ':').size() != 3) return std::nullopt;
  const auto day = ParseTime("2000-01-01 00:00:00");
  const auto time = ParseTime("2000-01-01 " + std::string(cell));
  return time ? std::optional(time->ns - day->ns) : std::nullopt;
}

void ParseNameCell(Role role, std::string_view cell, RowName& name) {
  if (io::IsMissingCell(cell)) return;
  if (role == Role::kHost) {
    name.host = cell;
  } else if (role == Role::kSerial) {
    name.gpu.serial = NormalizeSerial(cell);
  } else if (role == Role::kModel) {
    name.gpu.model = cell;
  } else if (const auto index = role == Role::kGpu ? ParseGpuIndex(cell) : std::nullopt) {
    name.gpu.index = index;
  } else if (role == Role::kPci || (role == Role::kGpu && !NormalizePci(cell).empty())) {
    name.gpu.pci = NormalizePci(cell);
  } else {
    name.gpu.uuid = NormalizeUuid(cell);
  }
}

}  // namespace gputriage::sources
