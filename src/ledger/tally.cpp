#include "ledger/tally.h"

#include <algorithm>

#include "base/text.h"

namespace gputriage::ledger {

Prices Prices::For(std::string_view model) const {
  // By whole words, since an A100 is no A10. The longest name that fits wins.
  const auto words_of = [](std::string_view text) {
    std::string words = " " + ToLower(text) + " ";
    std::ranges::replace_if(
        words, [](char c) { return !IsLetter(c) && !IsDigit(c); }, ' ');
    return words;
  };
  Prices own{per_gpu_hour, per_kwh};
  std::size_t longest = 0;
  for (const auto& [name, price] : per_gpu_hour_by_model) {
    if (name.size() < longest || !Contains(words_of(model), words_of(name))) continue;
    longest = name.size();
    own.per_gpu_hour = price;
  }
  return own;
}

}  // namespace gputriage::ledger
