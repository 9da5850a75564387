#include "sources/bmc/sensor_names.h"

#include <algorithm>

#include "base/text.h"

namespace gputriage::sources {
namespace {

using Words = std::vector<std::string>;

bool IsAmong(std::string_view word, std::string_view vocabulary) {
  const std::vector<std::string_view> known = SplitWords(vocabulary);
  return std::ranges::find(known, word) != known.end();
}

// Removes the words of `vocabulary`, and tells whether there were any.
bool Take(Words& words, std::string_view vocabulary) {
  return std::erase_if(words, [&](const std::string& word) { return IsAmong(word, vocabulary); }) > 0;
}

// The ranks: higher is better, and 0 is something else.
int NodePowerRank(std::string_view name) {
  Words words = NameWords(name);
  const bool total = Take(words, "total tot");
  const bool whole = Take(words, "system sys meter consumption consumed node chassis platform server");
  const bool supplies = Take(words, "psu ps supply supplies");
  const bool power = Take(words, "power pwr pw watt watts input in pin ac level reading");
  if (!words.empty()) return 0;
  if (supplies) return total ? 1 : 0;
  if (total || whole) return 2;
  return power ? 1 : 0;
}

int InletRank(std::string_view name) {
  Words words = NameWords(name);
  const bool inlet = Take(words, "inlet intake");
  const bool ambient = Take(words, "ambient amb panel");
  const bool on_board = Take(words, "mb board");  // behind the drives, where the air is already warmer
  Take(words, "temp temperature tmp air system sys chassis front fp");
  if (!std::ranges::all_of(words, AllDigits)) return 0;
  if (on_board) return inlet ? 1 : 0;
  if (inlet) return 3;
  return ambient ? 2 : 0;
}

Words Best(const Words& names, int (*rank_of)(std::string_view)) {
  Words best;
  int best_rank = 1;
  for (const std::string& name : names) {
    const int rank = rank_of(name);
    if (rank > best_rank) best.clear();
    if (rank < best_rank) continue;
    best_rank = rank;
    best.push_back(name);
  }
  return best;
}

}  // namespace

std::vector<std::string> NameWords(std::string_view name) {
  Words words;
  char previous = ' ';
  for (const char c : name) {
    const bool starts_capitalised_word = previous >= 'a' && c != ToLower(c);
    const bool continues = IsDigit(c) ? IsDigit(previous) : IsLetter(previous) && !starts_capitalised_word;
    previous = c;
    if (!IsDigit(c) && !IsLetter(c)) continue;
    if (!continues) words.emplace_back();
    words.back() += ToLower(c);
  }
  return words;
}

bool NamesComponent(std::string_view name) {
  Words words = NameWords(name);
  return Take(
      words,
      "hgx gpu oam ubb accelerator cpu processor memory dimm nic cx network nvswitch switch retimer fpga bmc psu "
      "supply pdb riser backplane card module drive storage fan cbc io");
}

std::vector<std::string> NodePowerSensors(const std::vector<std::string>& names) { return Best(names, NodePowerRank); }

std::string InletSensor(const std::vector<std::string>& names) {
  const Words best = Best(names, InletRank);
  return best.empty() ? std::string() : std::ranges::min(best);
}

}  // namespace gputriage::sources
