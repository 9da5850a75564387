#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "model/records.h"

namespace gputriage::sources {

// A row for each node or each GPU. Groups go by their normalised column names, and the model's is always "model".
bool IsInventory(std::string_view head, const io::ReadOptions& options);
std::vector<InventoryRow> ReadInventory(io::Input& input);

// A node or GPU that is listed twice for the same period counts once, with the groups of both rows.
std::vector<InventoryRow> MergeInventories(std::vector<std::vector<InventoryRow>> inventories,
                                           const std::map<std::string, std::string>& host_names);

// From a size in the name, or for a model that was sold in one size only.
std::optional<double> MemoryOfModel(std::string_view model);

}  // namespace gputriage::sources
