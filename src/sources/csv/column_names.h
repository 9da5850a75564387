#pragma once

#include <optional>
#include <string_view>

#include "sources/csv/column_meaning.h"

namespace gputriage::sources {

// More than the length of any list of names, so that adding it ranks a column after all of them.
inline constexpr int kColumnRankStep = 100;

// "temperature" gives "temp". Other words stay as they are.
std::string_view CommonSpelling(std::string_view word);

// `name` is common spellings joined by underscores, without a unit.
std::optional<ColumnMeaning> FindColumnName(std::string_view name);
// `field` is in lower case, without a unit. A field that is not used comes back with an unknown role.
std::optional<ColumnMeaning> FindNvidiaSmiField(std::string_view field);

}  // namespace gputriage::sources
