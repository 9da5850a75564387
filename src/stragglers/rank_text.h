#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace gputriage::stragglers {

// Nothing unless the text is a whole number that could be a rank.
std::optional<int> ParseRank(std::string_view text);
// "[0, 1, 2]". Empty when the list is damaged or shortened, as in "[0, 1, ..., 63]".
std::vector<int> ParseRankList(std::string_view text);

// The number after `word` in the file's name: "rank" finds 3 in "logs/gpu07_rank-3.json".
std::optional<int> RankAfterWord(std::string_view path, std::string_view word);
// The number that ends the file's name, before extensions such as ".json.gz".
std::optional<int> RankAtEnd(std::string_view path);

}  // namespace gputriage::stragglers
