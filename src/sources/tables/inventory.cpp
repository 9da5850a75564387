#include "sources/tables/inventory.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "base/limits.h"
#include "base/text.h"
#include "io/number.h"
#include "sources/slurm/host_list.h"
#include "sources/slurm/job_fields.h"
#include "sources/tables/columns.h"
#include "sources/tables/time_cells.h"

namespace gputriage::sources {
namespace {

constexpr double kMostGpuMemoryGb = 400;
constexpr std::int64_t kMostGpusOnNode = 1024;

struct InventoryColumns {
  explicit InventoryColumns(const Header& header)
      : host(FindHostColumn(header)),
        gpus(FindGpuCountColumn(header)),
        index(io::FindColumn(header, {"gpu_index", "index", "gpu", "gpu_id"})),
        uuid(io::FindColumn(header, {"gpu_uuid", "uuid"})),
        pci(io::FindColumn(header, {"pci", "pci_bus_id", "pci_address", "bus_id", "gpu_bus_id"})),
        model(io::FindColumn(header, {"gpu_model", "gpu_type", "gpu_name", "model", "name"})),
        memory(io::FindColumn(header, {"gpu_memory_gb", "gpu_memory_gib", "gpu_mem_gb", "gpu_memory", "gpu_memory_mib",
                                       "hbm_gb", "vram_gb", "vram", "memory_gb", "memory_total_mib", "memory_total"})),
        since(io::FindColumn(header, {"in_service_from", "in_service_since", "in_service", "installed", "install_date",
                                      "since", "from", "start"})),
        until(io::FindColumn(header,
                             {"in_service_until", "in_service_to", "retired", "removed", "until", "to", "end"})) {}

  bool IsGroup(std::size_t column) const {
    const std::array own = {host, gpus, index, uuid, pci, model, memory, since, until};
    return std::ranges::find(own, Column(column)) == own.end();
  }

  Column host, gpus, index, uuid, pci, model, memory, since, until;
};

bool IsInventoryHeader(const Header& header) {
  if (!FindHostColumn(header) || HasSensorColumn(header)) return false;
  if (FindTimeColumn(header, {"time", "timestamp", "datetime", "value", "job", "jobid", "job_id", "rank", "xid"}))
    return false;
  const InventoryColumns columns(header);
  return columns.gpus || columns.uuid || columns.pci || columns.index ||
         io::FindColumn(header, {"model", "gpu_model", "gpu_type", "rack", "cooling"});
}

class InventoryReader {
 public:
  InventoryReader(io::Input& input, const io::TableLayout& layout)
      : input_(input), layout_(layout), columns_(layout.header), rows_(input, layout), times_(input) {}

  std::vector<InventoryRow> Read() && {
    if (!columns_.gpus && !columns_.index && !columns_.uuid && !columns_.pci) {
      input_.Fail(layout_.header_line, "the inventory does not say how many GPUs a node has", Join(layout_.header, ","),
                  "Add a column gpus, or give a row for each GPU with its index, uuid or pci.");
    }
    while (rows_.Next()) {
      const std::string_view problem = ReadRow();
      problem.empty() ? input_.CountRecords() : rows_.Skip(problem);
    }
    WarnOfMiscounts();
    return std::move(inventory_);
  }

 private:
  void WarnOfMiscounts() {
    std::map<std::string_view, const InventoryRow*> first_rows;
    bool only_high_indexes = !columns_.gpus && !inventory_.empty();
    for (const InventoryRow& row : inventory_) {
      const auto [first, is_new] = first_rows.try_emplace(row.host, &row);
      only_high_indexes = only_high_indexes && is_new && row.gpu.index > 1;
      const auto lasts = [](const InventoryRow& one) {
        return one.gpus > 1 && !one.in_service.since && !one.in_service.until;
      };
      if (lasts(row) && lasts(*first->second) && row.gpu.model != first->second->gpu.model)
        input_.Warn(
            "A node is listed with two models, and the GPUs of both count. If one replaced the other, add the dates.");
    }
    if (only_high_indexes) {
      input_.Warn(fmt::format(
          "The column {} is taken as a GPU's index, so each node has one GPU. If it is their number, name it gpus.",
          Quoted(layout_.header[columns_.index.value_or(0)])));
    }
  }

  // Returns why the row cannot be used, or nothing.
  std::string_view ReadRow() {
    const std::uint64_t line = rows_.LineNumber();
    if (!ReadHostList(input_, line, Cell(columns_.host), hosts_) || hosts_.empty()) return "unreadable node";
    InventoryRow row;
    if (!ReadGpus(row)) return columns_.gpus ? "unreadable number of GPUs" : "names no GPU";
    if (!times_.Read(Cell(columns_.since), line, row.in_service.since) ||
        !times_.Read(Cell(columns_.until), line, row.in_service.until)) {
      return "unreadable time";
    }
    if (columns_.model) row.gpu.model = spellings_[*columns_.model].First(Cell(columns_.model));
    row.memory_gb = Memory(row.gpu.model);
    if (!row.gpu.model.empty()) row.groups["model"] = row.gpu.model;
    for (std::size_t i = 0; i < layout_.header.size(); ++i) {
      const std::string name = io::NormalizeName(layout_.header[i]);
      if (columns_.IsGroup(i) && !name.empty() && !rows_.Cell(i).empty())
        row.groups.emplace(name, spellings_[i].First(rows_.Cell(i)));
    }
    gpus_ += hosts_.size() * std::max(1, row.gpus);
    if (gpus_ > kMaxGpus)
      input_.Fail(line, "there are more than a million GPUs, which is the limit", "", "Check the ranges of nodes.");
    for (const std::string& host : hosts_) inventory_.emplace_back(row).host = host;
    return {};
  }

  bool ReadGpus(InventoryRow& row) const {
    const auto small = [](std::optional<std::int64_t> number) {
      return number && *number >= 0 && *number <= kMostGpusOnNode ? std::optional(static_cast<int>(*number))
                                                                  : std::nullopt;
    };
    GpuIdentity gpu{.index = small(io::ParseInteger(Cell(columns_.index))),
                    .uuid = NormalizeUuid(Cell(columns_.uuid)),
                    .pci = NormalizePci(Cell(columns_.pci))};
    const std::string_view count = Cell(columns_.gpus);
    const bool is_gres = Contains(count, ":") || count == "(null)";
    const auto gpus = is_gres ? small(GpusInGres(count)) : small(io::ParseInteger(count));
    if (gpus && *gpus != 1 && !columns_.pci && !columns_.uuid) {
      row.gpus = *gpus;
      return true;
    }
    const bool names_gpu = gpu.index || !gpu.uuid.empty() || !gpu.pci.empty();
    row.gpus = names_gpu ? 1 : gpus.value_or(0);
    row.gpu = std::move(gpu);
    return names_gpu || gpus;
  }

  std::optional<double> Memory(std::string_view model) {
    if (const auto size = io::ParseQuantity(Cell(columns_.memory), layout_.dialect.decimal_comma);
        size && columns_.memory) {
      const bool in_mib = HasWord(size->unit.empty() ? layout_.header[*columns_.memory] : size->unit, {"mib", "mb"});
      const double size_gb = in_mib ? std::round(size->value / 1024) : size->value;
      if (size_gb > 0 && size_gb <= kMostGpuMemoryGb) return size_gb;
      input_.Warn("The memory column has sizes that no single GPU has; they are not used.");
    }
    const auto size_gb = MemoryOfModel(model);
    if (size_gb) input_.Assume("GPU memory is taken from the model's name; a column gpu_memory_gb sets it.");
    return size_gb;
  }

  std::string_view Cell(Column column) const { return CellOf(rows_, column); }

  io::Input& input_;
  io::TableLayout layout_;
  InventoryColumns columns_;
  io::TableReader rows_;
  TimeCells times_;
  std::map<std::size_t, Spellings> spellings_;  // by column
  std::vector<std::string> hosts_;
  std::size_t gpus_ = 0;
  std::vector<InventoryRow> inventory_;
};

}  // namespace

bool IsInventory(std::string_view head, const io::ReadOptions& options) {
  return FindTable(head, IsInventoryHeader, options).has_value();
}

std::vector<InventoryRow> ReadInventory(io::Input& input) {
  return InventoryReader(input, sources::RequireTable(input, IsInventoryHeader,
                                                      "An inventory needs node and gpus, or a row for each GPU."))
      .Read();
}

std::vector<InventoryRow> MergeInventories(std::vector<std::vector<InventoryRow>> inventories,
                                           const std::map<std::string, std::string>& host_names) {
  std::vector<InventoryRow> merged;
  std::map<std::tuple<std::string, std::optional<int>, std::string, std::string, std::string, std::optional<TimeNs>>,
           std::size_t>
      seen;
  for (std::vector<InventoryRow>& inventory : inventories) {
    for (InventoryRow& row : inventory) {
      if (const auto name = host_names.find(row.host); name != host_names.end()) row.host = name->second;
      const auto [twin, is_new] = seen.try_emplace(
          {row.host, row.gpu.index, row.gpu.uuid, row.gpu.pci, row.gpu.model, row.in_service.since}, merged.size());
      is_new ? merged.push_back(std::move(row)) : merged[twin->second].groups.merge(row.groups);
    }
  }
  return merged;
}

std::optional<double> MemoryOfModel(std::string_view model) {
  static const std::map<std::string_view, double> sizes_gb = {{"h100", 80}, {"h800", 80}, {"h200", 141}, {"a40", 48},
                                                              {"a30", 24},  {"a10", 24},  {"a10g", 24},  {"l40", 48},
                                                              {"l40s", 48}, {"l4", 24},   {"t4", 16},    {"k20x", 6}};
  const std::string name = io::NormalizeName(model);
  const std::vector<std::string_view> words = Split(name, '_');
  std::optional<double> usual_gb;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool unit_follows = i + 1 < words.size() && words[i + 1] == "gb";
    if (words[i].ends_with("gb") || unit_follows) {
      if (const auto size_gb = io::ParseNumber(words[i].substr(0, words[i].size() - (unit_follows ? 0 : 2))))
        return size_gb;
    }
    if (const auto size = sizes_gb.find(words[i]); size != sizes_gb.end()) usual_gb = size->second;
  }
  return usual_gb == 80 && HasWord(name, {"nvl"}) ? 94 : usual_gb;
}

}  // namespace gputriage::sources
