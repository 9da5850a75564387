#include "sources/dmon_rows.h"

#include <string>

#include "base/text.h"

namespace gputriage::sources {

Sample DmonRounds::Begin(int index, std::string_view model) {
  const auto [entry, is_new] = gpus_.try_emplace(index);
  Gpu& gpu = entry->second;
  if (is_new) gpu.device = sink_.Gpu("", {.index = index, .model = std::string(model)});
  if (gpu.last_round == round_) ++round_;
  gpu.last_round = round_;
  return {.time = round_, .device = gpu.device, .time_kind = TimeKind::kRound};
}

std::optional<int> ParseGpuIndex(std::string_view word) {
  if (word.size() > 3 || !AllDigits(word)) return std::nullopt;
  return std::stoi(std::string(word));
}

std::string_view Spanning(std::string_view first, std::string_view last) { return {first.begin(), last.end()}; }

}  // namespace gputriage::sources
