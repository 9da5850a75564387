#include "sources/csv/column_meaning.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "io/table.h"
#include "sources/csv/column_names.h"

namespace gputriage::sources {
namespace {

// The words of a name: "gpu3TempC" and "GPU 3 temp (°C)" both give gpu, 3, temp, c.
std::vector<std::string> Words(std::string_view name, bool split_at_capitals) {
  std::string spaced;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    const char before = i > 0 ? name[i - 1] : ' ';
    const bool new_word =
        IsDigit(c) != IsDigit(before) ||
        (split_at_capitals && ToLower(c) != c && ToLower(before) == before && i > 1 && IsLetter(name[i - 2]));
    spaced += c == '%' ? " pct " : new_word ? std::string{' ', c} : std::string{c};
  }
  const std::string normal = io::NormalizeName(spaced);
  const auto words = Split(normal, '_');
  return {words.begin(), words.end()};
}

bool IsOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// Removes the number of "gpu3_temp" or "temp_3".
std::optional<int> TakeGpuNumber(std::vector<std::string>& words) {
  constexpr std::size_t kMostDigits = 3;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (!AllDigits(words[i]) || words[i].size() > kMostDigits) continue;
    const bool labelled = IsOneOf(words[i - 1], {"gpu", "card", "device", "nvidia", "cuda"});
    if (!labelled && i + 1 < words.size()) continue;
    const int number = std::stoi(words[i]);
    words.erase(words.begin() + static_cast<std::ptrdiff_t>(labelled ? i - 1 : i),
                words.begin() + static_cast<std::ptrdiff_t>(i + 1));
    return number;
  }
  return std::nullopt;
}

// Removes the zone of "time_utc", "GMT time" or "timeutc".
bool TakeUtc(std::vector<std::string>& words) {
  bool found = false;
  for (std::string& word : words) {
    for (const std::string_view zone : {"utc", "gmt"}) {
      if (!word.starts_with(zone) && !word.ends_with(zone)) continue;
      word.erase(word.find(zone), zone.size());
      found = true;
    }
  }
  std::erase(words, "");
  return found;
}

std::optional<ColumnMeaning> LookUp(const std::vector<std::string>& words) {
  std::vector<std::string> plain;
  for (const std::string& word : words) {
    if (IsOneOf(word, {"deg", "degrees", "in", "current", "bmc", "nvml", "smi", "reading"})) continue;
    plain.emplace_back(CommonSpelling(word));
  }
  if (auto meaning = FindColumnName(Join(plain, "_"))) return meaning;
  if (std::erase(plain, "gpu") == 0) return std::nullopt;
  auto meaning = FindColumnName(Join(plain, "_"));
  // "gpu_time" is not when a sample was taken, nor "gpu_total_power" the node's.
  const bool fits_gpu = meaning && !meaning->of_node && meaning->role != Role::kTime && meaning->role != Role::kElapsed;
  return fits_gpu ? meaning : std::nullopt;
}

bool ApplyUnit(ColumnMeaning& meaning, const std::string& unit) {
  const bool is_time = meaning.role == Role::kTime || meaning.role == Role::kElapsed;
  if (meaning.role != Role::kMetric && !is_time) return unit.empty();
  const Dimension dimension = is_time ? Dimension::kTime : kMetricInfo[Index(meaning.metric)].dimension;
  if (unit.empty()) return is_time || dimension != Dimension::kEnergy;  // energy has no usual unit
  const auto conversion = FindUnit(unit, dimension);
  meaning.conversion = conversion.value_or(Conversion{});
  meaning.has_unit = true;
  return conversion.has_value();
}

std::optional<ColumnMeaning> RecogniseWords(std::vector<std::string> words) {
  const bool says_utc = TakeUtc(words);
  if (says_utc && words.empty()) words = {"time"};
  const std::optional<int> gpu = TakeGpuNumber(words);
  // W&B and others write system/gpu.0.temp.
  if (gpu && !words.empty() && words.front() == "system") words.erase(words.begin());
  std::string unit;
  if (words.size() > 1 && IsUnit(words.back())) {
    unit = std::move(words.back());
    words.pop_back();
  }
  auto meaning = LookUp(words);
  if (!meaning || !ApplyUnit(*meaning, unit)) return std::nullopt;
  const bool is_reading =
      meaning->role == Role::kMetric || meaning->role == Role::kReasonMask || meaning->role == Role::kReasonFlag;
  if (gpu && (!is_reading || meaning->of_node)) return std::nullopt;
  meaning->gpu = gpu;
  meaning->says_utc = says_utc;
  if (std::find(words.begin(), words.end(), "bmc") != words.end()) meaning->rank += kColumnRankStep;
  return meaning;
}

}  // namespace

ColumnMeaning RecogniseColumn(std::string_view name) {
  constexpr std::size_t kLongestName = 100;
  if (name.size() > kLongestName) return {};
  name = Trim(name);
  const std::size_t bracket = std::min(name.find('['), name.size());
  const std::string bare = ToLower(Trim(name.substr(0, bracket)));
  if (auto field = Contains(bare, " ") ? std::nullopt : FindNvidiaSmiField(bare)) {
    const std::string_view unit = name.substr(bracket);
    if (unit.size() > 2 && !ApplyUnit(*field, std::string(unit.substr(1, unit.size() - 2))))
      field->role = Role::kUnknown;
    return *field;
  }
  for (const bool split_at_capitals : {false, true}) {
    if (auto meaning = RecogniseWords(Words(name, split_at_capitals))) return *meaning;
  }
  return {};
}

}  // namespace gputriage::sources
