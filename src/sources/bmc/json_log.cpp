#include "sources/bmc/json_log.h"

#include <algorithm>

#include "base/text.h"
#include "io/line_reader.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kLargestObjectBytes = std::size_t{16} << 20;

class Scanner {
 public:
  Scanner(const TextVisitor& on_object, const TextVisitor& on_text) : on_object_(on_object), on_text_(on_text) {}

  void AddLine(std::string_view line, std::uint64_t number) {
    if (depth_ > 0 && StartsAnew(line)) Finish();
    while (!Trim(line).empty()) {
      if (depth_ == 0) {
        const std::size_t start = std::min(line.find('{'), line.size());
        if (const std::string_view text = Trim(line.substr(0, start)); !text.empty()) on_text_(text, number);
        line.remove_prefix(start);
        first_line_ = number;
      }
      if (!line.empty()) line.remove_prefix(Continue(line));
    }
  }

  void Finish() {
    if (!object_.empty()) on_object_(object_, first_line_);
    object_.clear();
    depth_ = 0;
  }

 private:
  // A date, or a new object where none can follow.
  bool StartsAnew(std::string_view line) const {
    if (line.empty()) return false;
    const bool may_nest = object_.ends_with(',') || object_.ends_with('[') || object_.ends_with(':');
    if (line.front() == '{') return !may_nest;
    return (IsLetter(line.front()) || IsDigit(line.front())) && (Contains(line, ":") || line.size() >= 10);
  }

  // Gives how much of the text belongs to the object.
  std::size_t Continue(std::string_view text) {
    bool in_string = false;
    std::size_t size = 0;
    while (size < text.size()) {
      const char c = text[size++];
      if (c == '"') in_string = !in_string;
      if (in_string && c == '\\') size = std::min(size + 1, text.size());
      if (!in_string && c == '{') ++depth_;
      if (!in_string && c == '}' && --depth_ == 0) break;
    }
    object_ += Trim(text.substr(0, size));
    if (depth_ == 0 || in_string || object_.size() > kLargestObjectBytes) Finish();
    return size;
  }

  const TextVisitor& on_object_;
  const TextVisitor& on_text_;
  std::string object_;
  std::size_t depth_ = 0;
  std::uint64_t first_line_ = 0;
};

}  // namespace

void ScanJsonLog(io::Input& input, const TextVisitor& on_object, const TextVisitor& on_text) {
  Scanner scanner(on_object, on_text);
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) scanner.AddLine(line, lines.LineNumber());
  scanner.Finish();
}

}  // namespace gputriage::sources
