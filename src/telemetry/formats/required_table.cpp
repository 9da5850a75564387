#include "telemetry/formats/required_table.h"

#include "telemetry/formats/round_clock.h"

namespace gputriage::telemetry {

io::TableLayout RequireTable(io::Input& input, const io::HeaderTest& is_header, std::string_view tool) {
  io::Input again = UncountedCopy(input);
  io::BlockReader blocks(again);
  io::TextBlock block;
  const std::string_view head = blocks.Next(block) ? block.text.substr(0, io::kProbeBytes) : "";
  auto layout = io::DetectTable(head, is_header, input.Options().columns);
  if (!layout)
    input.Fail(0, "no header of " + std::string(tool), "", "Keep the header row, or leave out --input-format.");
  if (!layout->number_warning.empty()) input.Warn(layout->number_warning);
  return std::move(*layout);
}

}  // namespace gputriage::telemetry
