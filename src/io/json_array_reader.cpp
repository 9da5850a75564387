#include "io/json_array_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/limits.h"
#include "base/text.h"
#include "io/json_cutter.h"

#include "io/cut_compression.h"

namespace gputriage::io {
namespace {

constexpr std::size_t kExcerptBytes = 200;
constexpr std::size_t kFirstKeyBytes = 256;  // how far into an object its first key is looked for
constexpr std::size_t kMostFirstKeys = 16;
constexpr std::size_t kMostMembers = 4096;
constexpr std::size_t kMostBytesBetweenElements = 2 * JsonArrayReader::kMaxValueBytes;

std::uint64_t CountNewlines(const char* text, std::size_t size) {
  // An inner loop of fixed length with a one-byte sum is vectorised at -O2; std::count is not.
  constexpr std::size_t kStride = 128;
  std::uint64_t total = 0;
  for (; size >= kStride; size -= kStride, text += kStride) {
    std::uint8_t count = 0;
    for (std::size_t at = 0; at < kStride; ++at) count += text[at] == '\n' ? 1 : 0;
    total += count;
  }
  return total + static_cast<std::uint64_t>(std::count(text, text + size, '\n'));
}

bool Opens(char c) { return c == '{' || c == '['; }
bool Closes(char c) { return c == '}' || c == ']'; }

std::string_view WithoutSeparators(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(", \t\r\n"), text.size()));
}

// With its quotes. Empty unless the text starts an object.
std::string_view FirstKey(std::string_view text) {
  if (!text.starts_with('{')) return {};
  text = Trim(text.substr(1, kFirstKeyBytes));
  return text.starts_with('"') ? text.substr(0, text.find('"', 1) + 1) : std::string_view();
}

}  // namespace

std::uint64_t JsonBatch::LineOf(std::string_view element) const {
  return first_line + CountNewlines(storage.data(), static_cast<std::size_t>(element.data() - storage.data()));
}

JsonArrayReader::JsonArrayReader(Input& input, std::vector<std::string> path, std::size_t batch_bytes)
    : input_(input), source_(input.OpenText()), path_(std::move(path)), batch_bytes_(batch_bytes), buffer_(1) {}

bool JsonArrayReader::NextDocument() {
  for (JsonBatch unread; Next(unread);) {
  }
  auto c = Peek();
  for (; c && !Opens(*c); c = Peek()) ++position_;
  if (!c) return false;
  ++position_;
  members_.clear();
  member_bytes_ = 0;
  found_array_ = c == '[';
  open_objects_ = found_array_ ? 0 : 1;
  place_ = found_array_ ? Place::kInArray : Place::kInObject;
  ReadMembers();
  return true;
}

bool JsonArrayReader::Next(JsonBatch& batch) {
  batch.elements.clear();
  while (place_ != Place::kOutside) {
    if (place_ == Place::kInObject) {
      ReadMembers();
    } else if (place_ == Place::kInDamage) {
      if (!FindNextElement()) EndCutShort();
    } else if (CutElements(batch)) {
      return true;
    }
  }
  return false;
}

std::string_view JsonArrayReader::Member(const std::string& dotted_key) const {
  const auto found = members_.find(dotted_key);
  return found == members_.end() ? std::string_view() : found->second;
}

// Keeps the unread bytes and adds as many again, up to 16 MiB, so that a long element is scanned only a few times.
bool JsonArrayReader::Refill() {
  bytes_since_element_ += position_;
  if (bytes_since_element_ > kMostBytesBetweenElements)
    input_.Fail(Line(), "128 MiB on end hold no JSON record", "", "Check that this is the file you meant.");
  DropConsumed(buffer_);
  const std::size_t wanted = std::max(batch_bytes_, std::min(size_, kMaxValueBytes / 4));
  buffer_.resize(std::max(buffer_.size(), size_ + wanted + JsonBatch::kPaddingBytes));
  const std::size_t added = source_->Read(buffer_.data() + size_, wanted);
  size_ += added;
  if (added == 0 && source_->EndedEarly()) NoteCutCompression(input_);
  return added > 0;
}

void JsonArrayReader::DropConsumed(const std::vector<char>& from) {
  first_line_ += CountNewlines(from.data(), position_);
  size_ -= position_;
  buffer_.resize(std::max(buffer_.size(), size_ + JsonBatch::kPaddingBytes));
  std::memmove(buffer_.data(), from.data() + position_, size_);
  position_ = 0;
}

std::optional<char> JsonArrayReader::Peek() {
  if (position_ == size_ && !Refill()) return std::nullopt;
  return buffer_[position_];
}

std::optional<char> JsonArrayReader::PeekPastBlanks() {
  auto c = Peek();
  for (; c && IsBlank(*c); c = Peek()) ++position_;
  return c;
}

std::uint64_t JsonArrayReader::Line() const { return first_line_ + CountNewlines(buffer_.data(), position_); }

void JsonArrayReader::ReadMembers() {
  while (place_ == Place::kInObject) {
    const auto c = Peek();
    if (!c) {
      EndCutShort();
    } else if (c == '"') {
      ReadMember();
    } else if (Opens(*c)) {
      TakeValue();  // its key was damaged
    } else {
      ++position_;
      if (c == '}' && --open_objects_ == 0) place_ = Place::kOutside;
    }
  }
}

void JsonArrayReader::ReadMember() {
  std::string key;
  TakeString(key);
  if (PeekPastBlanks() != ':') return;
  ++position_;
  key = key.substr(1, key.size() - 2);

  const bool on_path = open_objects_ <= path_.size() && key == path_[open_objects_ - 1];
  const bool is_array = open_objects_ == path_.size();
  if (PeekPastBlanks() != (is_array ? '[' : '{') || !on_path) {
    Keep(key, TakeValue());
    return;
  }
  ++position_;
  if (is_array) {
    found_array_ = true;
    place_ = Place::kInArray;
  } else {
    ++open_objects_;
  }
}

void JsonArrayReader::Keep(const std::string& key, std::string value) {
  const std::size_t bytes = key.size() + value.size();
  if (member_bytes_ + bytes >= kMaxLineBytes || members_.size() >= kMostMembers) return;
  member_bytes_ += bytes;
  std::string dotted;
  for (std::size_t level = 0; level + 1 < open_objects_; ++level) dotted += path_[level] + '.';
  members_[dotted + key] = std::move(value);
}

// Consumes a value of any size, but returns no more of it than Keep would refuse.
std::string JsonArrayReader::TakeValue() {
  std::string text;
  std::size_t depth = 0;
  while (const auto c = Peek()) {
    const bool opens = Opens(*c);
    const bool closes = Closes(*c);
    if (depth == 0 && (closes || c == ',' || IsBlank(*c))) break;
    if (c == '"') {
      TakeString(text);
    } else {
      if (text.size() < kMaxLineBytes) text += *c;
      ++position_;
    }
    if (opens && open_objects_ + ++depth > kMaxNesting) FailTooDeep();
    if (closes) --depth;
    if (depth == 0 && (closes || c == '"')) break;
  }
  return text;
}

// A string also ends with its line, which confines the harm of a stray quote.
void JsonArrayReader::TakeString(std::string& text) {
  bool literal = true;  // the opening quote, or a byte after a backslash
  while (const auto c = Peek()) {
    if (text.size() < kMaxLineBytes) text += *c;
    ++position_;
    if (c == '\n' || (c == '"' && !literal)) return;
    literal = c == '\\' && !literal;
  }
}

// True when it filled the batch. Whatever stopped that scan is met again by the next one.
bool JsonArrayReader::CutElements(JsonBatch& batch) {
  const JsonCut cut = CutJsonElements(Rest(), open_objects_ + 1, batch.elements);
  position_ += cut.position;
  if (!batch.elements.empty()) {
    bytes_since_element_ = 0;
    LearnFirstKey(batch.elements.front());
    LearnFirstKey(batch.elements.back());
    batch.first_line = first_line_;
    if (cut.stop == JsonCut::Stop::kTextEnd) {
      batch.storage.swap(buffer_);
      DropConsumed(batch.storage);
    } else {
      // Copying the elements out is cheaper here than moving the rest, which may hold much more damage.
      const char* const start = batch.elements.front().data();
      const std::size_t bytes = position_ - static_cast<std::size_t>(start - buffer_.data());
      batch.first_line = Line() - CountNewlines(start, bytes);
      batch.storage.assign(start, start + bytes + JsonBatch::kPaddingBytes);
      for (auto& element : batch.elements) element = {batch.storage.data() + (element.data() - start), element.size()};
    }
    return true;
  }
  if (cut.stop == JsonCut::Stop::kTooDeep) FailTooDeep();
  if (cut.stop == JsonCut::Stop::kArrayEnd) {
    LeaveArray();
  } else if (cut.stop == JsonCut::Stop::kDamage) {
    SkipDamage("damaged JSON");
  } else if (Rest().size() > kMaxValueBytes) {
    SkipDamage("JSON value over 64 MiB");
  } else if (!Refill()) {
    SkipDamage("cut short");
  }
  return false;
}

// A bracket that is followed by another element is damage, not the end.
void JsonArrayReader::LeaveArray() {
  ++position_;
  place_ = open_objects_ == 0 ? Place::kOutside : Place::kInObject;
  if (PeekPastBlanks() == ',') {
    ++position_;
    if (PeekPastBlanks() == '{') place_ = Place::kInArray;
  }
}

void JsonArrayReader::SkipDamage(std::string_view reason) {
  place_ = Place::kInDamage;
  position_ = size_ - WithoutSeparators(Rest()).size();
  if (Rest().empty()) return;
  input_.Skip(reason, Line(), Rest().substr(0, kExcerptBytes));
  LearnFirstKey(Rest());
  ++position_;
}

void JsonArrayReader::LearnFirstKey(std::string_view element) {
  const std::string_view key = FirstKey(element);
  if (!key.empty() && first_keys_.size() < kMostFirstKeys) first_keys_.emplace(key);
}

bool JsonArrayReader::FindNextElement() {
  char previous = 0;
  while (const auto c = PeekPastBlanks()) {
    if (c == '{' && previous != ':') {
      while (Rest().size() <= kFirstKeyBytes && Refill()) {
      }
      if (first_keys_.empty() || first_keys_.contains(FirstKey(Rest()))) {
        place_ = Place::kInArray;
        return true;
      }
    }
    previous = *c;
    ++position_;
  }
  return false;
}

void JsonArrayReader::EndCutShort() {
  place_ = Place::kOutside;
  input_.Warn("The end of the JSON document is missing or damaged; what came before it was read.");
}

void JsonArrayReader::FailTooDeep() const {
  input_.Fail(Line(), fmt::format("JSON is nested more than {} levels deep", kMaxNesting),
              Rest().substr(0, kExcerptBytes), "Check that this is the file you meant.");
}

}  // namespace gputriage::io
