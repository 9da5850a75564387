#include <string>
#include <string_view>

#include "base/text.h"
#include "io/line_reader.h"
#include "sources/inspection.h"
#include "sources/patterns.h"

// `nvidia-smi nvlink -s` and `-e`.
namespace gputriage::sources {
namespace {

const Pattern& NvlinkHeading() {
  static const Pattern heading(R"(GPU (\d+): (.*) \(UUID: (\S+)\))");
  return heading;
}

bool IsNvlinkListing(std::string_view head, const io::ReadOptions& /*options*/) {
  static const Pattern link(R"(Link \d+: |all links are inActive)");
  return Contains(head, "(UUID: ") && NvlinkHeading().Find(head) && link.Find(head);
}

void ReadNvlinkListing(io::Input& input, Inspections& found) {
  static const Pattern link(R"(Link \d+: (?:(<inactive>)|([\d.]+) GB/s|(?:Replay|Recovery|CRC) Errors: (\d+)))");
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    if (const Groups gpu = NvlinkHeading().Find(line)) {
      found.nvlinks.push_back(
          {.gpu = {.index = AsGpuIndex(gpu.Whole(1)), .uuid = NormalizeUuid(gpu[3]), .model = std::string(gpu[2])}});
    } else if (const Groups state = link.Find(line); state && !found.nvlinks.empty()) {
      found.nvlinks.back().inactive += state[1].empty() ? 0 : 1;
      found.nvlinks.back().active += state[2].empty() ? 0 : 1;
      found.nvlinks.back().errors += state.Number(3);
      input.CountRecords();
    } else if (Contains(line, "all links are inActive")) {
      input.CountRecords();
    }
  }
}

}  // namespace

const InspectionFormat kNvidiaSmiNvlink{"nvidia-smi-nvlink", "nvlinks", IsNvlinkListing, ReadNvlinkListing};

}  // namespace gputriage::sources
