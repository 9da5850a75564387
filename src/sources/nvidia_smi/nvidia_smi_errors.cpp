#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "io/line_reader.h"
#include "sources/inspection.h"

// The lines with which nvidia-smi gives up on the whole node.
namespace gputriage::sources {
namespace {

constexpr auto kRefusals = std::to_array<std::pair<std::string_view, Ailment>>({
    {"No devices were found", Ailment::kNoDevices},
    {"Failed to initialize NVML: Driver/library version mismatch", Ailment::kVersionMismatch},
    {"Failed to initialize NVML", Ailment::kDriverNotLoaded},
    {"NVIDIA-SMI has failed because", Ailment::kDriverNotLoaded},
    {"NVIDIA-SMI couldn't find libnvidia-ml.so", Ailment::kDriverNotLoaded},
});

std::optional<Ailment> RefusalOf(std::string_view line) {
  for (const auto& [start, ailment] : kRefusals) {
    if (Trim(line).starts_with(start)) return ailment;
  }
  return std::nullopt;
}

// In a longer text it is something else's quotation, and in a table a damaged row.
bool IsRefusal(std::string_view head, const io::ReadOptions& /*options*/) {
  const std::vector<std::string_view> lines = Split(Trim(head), '\n');
  return lines.size() <= 12 && !Contains(lines[0], ",") &&
         std::ranges::any_of(lines, [](auto line) { return RefusalOf(line).has_value(); });
}

void ReadRefusal(io::Input& input, Inspections& found) {
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    const std::optional<Ailment> ailment = RefusalOf(line);
    if (!ailment) continue;
    found.stated = {{.ailment = *ailment, .quote = std::string(Trim(line))}};
    input.CountRecords();
  }
}

}  // namespace

const InspectionFormat kNvidiaSmiError{"nvidia-smi-error", "driver_fault", IsRefusal, ReadRefusal};

}  // namespace gputriage::sources
