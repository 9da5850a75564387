#include "sources/gpu_burn/gpu_burn_record.h"

#include "base/text.h"
#include "io/number.h"

namespace gputriage::sources {
namespace {

class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  bool Take(std::string_view word) {
    SkipBlanks();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::optional<double> Number() {
    SkipBlanks();
    const std::string_view word = rest_.substr(0, rest_.find_first_not_of("-0123456789."));
    rest_.remove_prefix(word.size());
    return io::ParseNumber(word);
  }

 private:
  void SkipBlanks() {
    while (!rest_.empty() && IsBlank(rest_.front())) rest_.remove_prefix(1);
  }

  std::string_view rest_;
};

bool ReadRates(Cursor& cursor, GpuBurnRecord& record) {
  for (bool more = true; more; more = cursor.Take("- ")) {
    const auto processed = cursor.Number();
    const auto gflops = cursor.Take("(") ? cursor.Number() : std::nullopt;
    if (!processed || !gflops || !cursor.Take("Gflop/s)")) return false;
    record.gpus.push_back({.processed = *processed, .gflops = *gflops});
  }
  return true;
}

bool ReadErrors(Cursor& cursor, GpuBurnRecord& record) {
  for (GpuBurnRecord::Gpu& gpu : record.gpus) {
    if (!cursor.Take(&gpu == record.gpus.data() ? "errors:" : "- ")) return false;
    const auto errors = cursor.Number();
    if (!errors) return false;
    gpu.died = cursor.Take("(DIED!)") || gpu.processed < 0;
    cursor.Take("(WARNING!)");
    gpu.errors = *errors != 0 && !gpu.died;
  }
  return true;
}

bool ReadTemperatures(Cursor& cursor, GpuBurnRecord& record) {
  for (GpuBurnRecord::Gpu& gpu : record.gpus) {
    if (!cursor.Take(&gpu == record.gpus.data() ? "temps:" : "- ")) return false;
    if (cursor.Take("--")) continue;
    gpu.temp_c = cursor.Number();
    if (!gpu.temp_c || !cursor.Take("C")) return false;
  }
  return true;
}

}  // namespace

std::optional<GpuBurnRecord> ParseGpuBurnRecord(std::string_view text) {
  const std::size_t mark = text.find(kGpuBurnRecordMark);
  if (mark == std::string_view::npos) return std::nullopt;
  const std::string_view before = text.substr(0, mark);
  const auto percent = io::ParseNumber(before.substr(before.find_last_not_of("0123456789.") + 1));
  if (!percent || *percent > 100) return std::nullopt;
  GpuBurnRecord record{.percent = *percent};
  Cursor cursor(text.substr(mark + kGpuBurnRecordMark.size()));
  if (!ReadRates(cursor, record) || !ReadErrors(cursor, record) || !ReadTemperatures(cursor, record))
    return std::nullopt;
  return record;
}

}  // namespace gputriage::sources
