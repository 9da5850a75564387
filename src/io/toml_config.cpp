#include "io/toml_config.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/time_parser.h"
#include "io/byte_source.h"
#include "io/saving_mishaps.h"

namespace gputriage::io {
namespace {

constexpr std::size_t kMostBytes = std::size_t{16} << 20;
constexpr std::ptrdiff_t kDeepestKey = 256;

[[noreturn]] void FailAt(const std::string& path, std::size_t line, std::string_view problem) {
  throw InputError(fmt::format("{}{}: {}", Printable(path), line > 0 ? fmt::format(":{}", line) : "", problem));
}

std::string Suggestion(std::string_view word, const ConfigTable::Keys& valid) {
  const std::string nearest = NearestWord(word, valid);
  return nearest.empty() ? fmt::format("Use one of: {}", Join(valid, ", ")) + "." : "Did you mean " + nearest + "?";
}

toml::table Parse(const std::string& path) {
  const Input input(path, path);
  RequirePlainText(input);
  const auto source = OpenText(path);
  std::string text = ReadUpTo(*source, kMostBytes + 1);
  if (text.size() > kMostBytes) FailAt(path, 0, "over 16 MiB, so not a configuration file. Check the path.");
  if (source->EndedEarly()) FailAt(path, 0, "the compressed file is cut short or damaged. Copy it again.");
  std::erase(text, '\r');  // a line end that was converted twice has two
  const std::vector<std::string_view> lines = Split(text, '\n');
  // The library bounds the nesting of values, but recurses without limit into dotted keys.
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (std::ranges::count(lines[i].substr(0, lines[i].find_first_of("=#,")), '.') > kDeepestKey) {
      FailAt(path, i + 1, "a key is nested more than 256 deep.");
    }
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    input.Fail(line, "not valid TOML", line - 1 < lines.size() ? Trim(lines[line - 1]) : "",
               Printable(error.description()) + ".");
  }
}

}  // namespace

struct ConfigTable::Place {
  std::string path;
  std::shared_ptr<const toml::table> document;
  const toml::table* table = nullptr;  // null for an absent one
  std::string prefix;                  // "gpu.", for messages

  const toml::node* Find(std::string_view key) const { return table != nullptr ? table->get(key) : nullptr; }

  [[noreturn]] void Fail(std::string_view key, const toml::node* node, std::string_view problem) const {
    if (node == nullptr && !prefix.empty()) node = table;
    FailAt(path, node != nullptr ? node->source().begin.line : 0,
           fmt::format("{}{} {}{}", prefix, key, problem, problem.ends_with('?') || problem.ends_with('.') ? "" : "."));
  }

  const toml::node& Require(std::string_view key) const {
    const toml::node* node = Find(key);
    if (node == nullptr) Fail(key, nullptr, "is missing");
    return *node;
  }

  void RejectUnknown(const Keys& keys) const {
    for (const auto& [key, node] : *table) {
      if (std::ranges::find(keys, key.str()) != keys.end()) continue;
      FailAt(path, key.source().begin.line,
             fmt::format("unknown key {}. {}", Quoted(prefix + std::string(key.str())), Suggestion(key.str(), keys)));
    }
  }

  Place Child(std::string_view key, const toml::node* node, const Keys& keys) const {
    if (node != nullptr && !node->is_table()) Fail(key, node, fmt::format("must be a table: [{}{}]", prefix, key));
    Place child{path, document, node != nullptr ? node->as_table() : nullptr, fmt::format("{}{}.", prefix, key)};
    if (node != nullptr) child.RejectUnknown(keys);
    return child;
  }

  double Within(std::string_view key, const toml::node& node, double value, Range range, const char* unit) const {
    if (value >= range.low && value <= range.high) return value;
    Fail(key, &node, fmt::format("is {0}{1}, but must be from {2}{1} to {3}{1}", value, unit, range.low, range.high));
  }

  double Number(std::string_view key, const toml::node& node, Range range) const {
    if (const auto* whole = node.as_integer()) return Within(key, node, static_cast<double>(whole->get()), range, "");
    if (const auto* real = node.as_floating_point()) return Within(key, node, real->get(), range, "");
    Fail(key, &node, "must be a number, without quotes or a unit");
  }

  std::string Text(std::string_view key, const toml::node& node) const {
    if (!node.is_string()) Fail(key, &node, "must be text in quotes");
    const std::string& text = node.as_string()->get();
    if (text.find_first_of("\b\t\f\r") != std::string::npos)
      Fail(key, &node, "holds a backslash that was read as a control character: use / or single quotes");
    return text;
  }

  std::vector<const toml::node*> Items(std::string_view key, std::string_view form) const {
    std::vector<const toml::node*> items;
    const toml::node* node = Find(key);
    if (node == nullptr) return items;
    if (!node->is_array()) Fail(key, node, fmt::format("must be a list: {}", form));
    for (const toml::node& item : *node->as_array()) items.push_back(&item);
    return items;
  }
};

ConfigTable::ConfigTable(Place place) : place_(std::make_shared<const Place>(std::move(place))) {}

ConfigTable ConfigTable::Load(const std::string& path, Keys keys, int newest_version) {
  const auto document = std::make_shared<const toml::table>(Parse(path));
  ConfigTable root(Place{path, document, document.get(), ""});
  // First, since a newer file's keys are no slips.
  if (const auto version = root.Integer("version", {1, 1e6}, 1); version > newest_version) {
    root.Fail("version",
              fmt::format("is {}, but this program reads up to {}. Update gputriage", version, newest_version));
  }
  keys.emplace_back("version");
  root.place_->RejectUnknown(keys);
  return root;
}

bool ConfigTable::Has(std::string_view key) const { return place_->Find(key) != nullptr; }

double ConfigTable::Number(std::string_view key, Range range, std::optional<double> fallback) const {
  return fallback && !Has(key) ? *fallback : place_->Number(key, place_->Require(key), range);
}

std::int64_t ConfigTable::Integer(std::string_view key, Range range, std::optional<std::int64_t> fallback) const {
  if (fallback && !Has(key)) return *fallback;
  const toml::node& node = place_->Require(key);
  if (!node.is_integer()) Fail(key, "must be a whole number, without quotes");
  place_->Number(key, node, range);
  return node.as_integer()->get();
}

double ConfigTable::DurationS(std::string_view key, Range range_s, std::optional<double> fallback_s) const {
  if (fallback_s && !Has(key)) return *fallback_s;
  const toml::node& node = place_->Require(key);
  const auto duration_s = node.is_string() ? ParseDuration(node.as_string()->get()) : std::nullopt;
  if (!duration_s) Fail(key, R"(must be a duration with its unit, in quotes: "90s", "2.5h")");
  return place_->Within(key, node, *duration_s, range_s, "s");
}

std::optional<TimeNs> ConfigTable::Time(std::string_view key) const {
  const toml::node* node = place_->Find(key);
  if (node == nullptr) return std::nullopt;
  std::ostringstream text;
  if (node->is_string()) text << node->as_string()->get();
  if (node->is_date()) text << node->as_date()->get();
  if (node->is_date_time()) text << node->as_date_time()->get();
  const std::optional<ParsedTime> time = ParseTime(text.str());
  if (!time) Fail(key, "must be a date or a time, such as 2026-03-31");
  return time->ns;
}

bool ConfigTable::Flag(std::string_view key, std::optional<bool> fallback) const {
  if (fallback && !Has(key)) return *fallback;
  const toml::node& node = place_->Require(key);
  if (!node.is_boolean()) Fail(key, "must be true or false, without quotes");
  return node.as_boolean()->get();
}

std::string ConfigTable::Text(std::string_view key, const std::optional<std::string>& fallback) const {
  return fallback && !Has(key) ? *fallback : place_->Text(key, place_->Require(key));
}

std::string ConfigTable::Choice(std::string_view key, const Keys& choices,
                                const std::optional<std::string>& fallback) const {
  std::string text = Text(key, fallback);
  if (std::ranges::find(choices, text) == choices.end()) {
    Fail(key, fmt::format("cannot be {}. {}", Quoted(text), Suggestion(text, choices)));
  }
  return text;
}

std::vector<double> ConfigTable::Numbers(std::string_view key, Range range) const {
  if (const toml::node* node = place_->Find(key); node != nullptr && node->is_number()) return {Number(key, range)};
  std::vector<double> numbers;
  for (const toml::node* item : place_->Items(key, "[1, 2]")) numbers.push_back(place_->Number(key, *item, range));
  return numbers;
}

std::vector<std::string> ConfigTable::Texts(std::string_view key) const {
  std::vector<std::string> texts;
  for (const toml::node* item : place_->Items(key, R"(["a", "b"])")) texts.push_back(place_->Text(key, *item));
  return texts;
}

ConfigTable ConfigTable::Table(std::string_view key, const Keys& keys) const {
  return ConfigTable(place_->Child(key, place_->Find(key), keys));
}

std::vector<ConfigTable> ConfigTable::Tables(std::string_view key, const Keys& keys) const {
  std::vector<ConfigTable> tables;
  for (const toml::node* item : place_->Items(key, fmt::format("[[{}{}]]", place_->prefix, key))) {
    tables.push_back(ConfigTable(place_->Child(key, item, keys)));
  }
  return tables;
}

void ConfigTable::Fail(std::string_view key, std::string_view problem) const {
  place_->Fail(key, place_->Find(key), problem);
}

}  // namespace gputriage::io
