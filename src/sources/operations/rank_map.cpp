#include "sources/operations/operation_files.h"

#include "io/number.h"
#include "io/table.h"
#include "model/gpu_identity.h"

namespace gputriage::sources {
namespace {

using RankColumns = std::vector<std::string>;

std::optional<std::size_t> RankColumn(const RankColumns& header) {
  return io::FindColumn(header, {"rank", "global_rank"});
}
std::optional<std::size_t> HostColumn(const RankColumns& header) {
  return io::FindColumn(header, {"host", "hostname", "host_name", "node"});
}

std::optional<io::TableLayout> Detect(std::string_view head, const io::ReadOptions& options) {
  constexpr std::size_t kMostColumns = 5;  // a wider table with these two is a log
  return io::DetectTable(
      head,
      [](const RankColumns& header) {
        return RankColumn(header) && HostColumn(header) && header.size() <= kMostColumns;
      },
      options.columns);
}

std::optional<int> ParseIndex(std::string_view cell) { return AsGpuIndex(io::ParseInteger(cell)); }

}  // namespace

bool IsRankMap(std::string_view head, const io::ReadOptions& options) { return Detect(head, options).has_value(); }

stragglers::RankMap ReadRankMap(io::Input& input) {
  const auto layout = Detect(input.Head(), input.Options());
  if (!layout) input.Fail(1, "no header names a rank and a host", "", "The columns are rank,host,gpu.");
  const std::size_t rank_column = *RankColumn(layout->header);
  const std::size_t host_column = *HostColumn(layout->header);
  const auto gpu_column = io::FindColumn(layout->header, {"gpu", "gpu_index", "gpu_id", "device", "local_rank"});
  stragglers::RankMap map;
  for (io::TableReader rows(input, *layout); rows.Next();) {
    const auto rank = ParseIndex(rows.Cell(rank_column));
    const stragglers::RankPlace place{std::string(rows.Cell(host_column)),
                                      gpu_column ? ParseIndex(rows.Cell(*gpu_column)) : std::nullopt};
    if (!rank || place.host.empty() || (gpu_column && !place.gpu && !io::IsMissingCell(rows.Cell(*gpu_column)))) {
      rows.Skip("unreadable rank, host or GPU");
      continue;
    }
    const stragglers::RankPlace& kept = map.try_emplace(*rank, place).first->second;
    if (kept.host != place.host || kept.gpu != place.gpu)
      input.Fail(rows.LineNumber(), "this rank has two places", rows.RowText(),
                 "Give each job its own file, in its trace's folder.");
    input.CountRecords();
  }
  return map;
}

}  // namespace gputriage::sources
