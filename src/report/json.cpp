#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "report/render.h"

namespace gputriage::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

Json Convert(const Value& value);

struct Converter {
  Json operator()(std::monostate /*null*/) const { return nullptr; }
  Json operator()(const Array& values) const {
    Json::array_t array;
    array.reserve(values.size());
    for (const Value& value : values) array.push_back(Convert(value));
    return array;
  }
  Json operator()(const Object& members) const {
    // Appends to the vector behind the ordered map, whose own insert searches every key.
    Json::object_t object;
    object.reserve(members.size());
    for (const Member& member : members) object.emplace_back(member.key, Convert(member.value));
    return object;
  }
  template <typename Scalar>
  Json operator()(const Scalar& scalar) const {
    return scalar;
  }
};

Json Convert(const Value& value) { return std::visit(Converter{}, value.Get()); }

std::string Dump(const Json& json, bool indented) {
  const std::string text = json.dump(indented ? 2 : -1, ' ', false, Json::error_handler_t::replace);
  // The library leaves these as they are, and a terminal would act on them. Escaped, they are the same JSON.
  const auto is_suspect = [](char c) { return static_cast<unsigned char>(c) >= 0x7f; };
  std::string safe;
  safe.reserve(text.size());
  for (auto at = text.begin(); at != text.end();) {
    const auto start = std::find_if(at, text.end(), is_suspect);
    safe.append(at, start);
    at = std::find_if_not(start, text.end(), is_suspect);
    const std::string run(start, at);
    if (Printable(run) == run) {
      safe += run;
    } else {
      const std::string escaped = Json(run).dump(-1, ' ', true);
      safe.append(escaped, 1, escaped.size() - 2);
    }
  }
  return safe;
}

Object Describe(const InputRecord& input) {
  return {{"path", input.path},
          {"format", TextOrNull(input.format)},
          {"records", input.records},
          {"skipped", input.skipped},
          {"skipped_by_reason", ObjectOf(input.skipped_by_reason)},
          {"left_out", TextOrNull(input.left_out)}};
}

Object Describe(const Check& check) {
  return {{"name", check.name},
          {"status", Name(check.status)},
          {"detail", TextOrNull(check.detail)},
          {"collect", TextOrNull(check.collect)}};
}

std::vector<std::string> MergedIds(const Finding& finding) {
  std::set<std::string> ids;
  for (const Finding& part : finding.parts) {
    ids.insert(part.Id());
    for (std::string& id : MergedIds(part)) ids.insert(std::move(id));
  }
  ids.erase(finding.Id());
  return {ids.begin(), ids.end()};
}

using report::Describe;  // the overloads above would hide the one for findings

const Value& Describe(const Value& value) { return value; }

// Converts a list one item at a time. All at once, a large fleet's findings would be held three times over.
class ResultWriter {
 public:
  void Add(std::string_view key, const Value& value) {
    if (const auto* items = std::get_if<Array>(&value.Get())) return AddList(key, *items);
    AddKey(key);
    AddIndented(value, "  ");
  }

  template <typename Item>
  void AddList(std::string_view key, const std::vector<Item>& items) {
    AddKey(key);
    for (const Item& item : items) {
      text_ += &item == items.data() ? "[\n    " : ",\n    ";
      AddIndented(Describe(item), "    ");
    }
    text_ += items.empty() ? "[]" : "\n  ]";
  }

  std::string Finish() && { return std::move(text_) + "\n}\n"; }

 private:
  void AddKey(std::string_view key) { text_ += (text_.empty() ? "{\n  " : ",\n  ") + ToJson(key, false) + ": "; }

  void AddIndented(const Value& value, std::string_view indent) {
    for (const char c : ToJson(value, true)) {
      text_ += c;
      if (c == '\n') text_ += indent;
    }
  }

  std::string text_;
};

}  // namespace

Object Describe(const Finding& finding) {
  FindingWords words = WordsOf(finding);
  std::vector<std::string> action;
  for (const Step& step : ActionOf(finding)) action.push_back((step.is_command ? "$ " : "") + Printable(step.text));
  return {{"id", finding.Id()},
          {"kind", Name(finding.kind)},
          {"severity", Name(finding.severity)},
          {"host", TextOrNull(finding.host)},
          {"gpu", finding.gpu.index},
          {"gpu_uuid", TextOrNull(finding.gpu.uuid)},
          {"pci", TextOrNull(finding.gpu.pci)},
          {"job_ids", finding.job_ids},
          {"first_seen", TimeOrNull(finding.first_seen)},
          {"last_seen", TimeOrNull(finding.last_seen)},
          {"cause", TextOrNull(CauseOf(finding))},
          {"message", std::move(words.message)},
          {"evidence", words.evidence},
          {"action", TextOrNull(Join(action, "\n"))},
          {"gpu_hours_lost", finding.gpu_hours_lost},
          {"kwh_lost", finding.kwh_lost},
          {"basis", Name(finding.basis)},
          {"state", Name(finding.Status())},
          {"owner", finding.owner},
          {"gpu_serial", TextOrNull(finding.gpu.serial)},
          {"cost", finding.cost},
          {"change", finding.change ? Value(Name(*finding.change)) : Value()},
          {"silence_reason", finding.IsSilenced() ? Value(finding.silence->reason) : Value()},
          {"merged_ids", MergedIds(finding)}};
}

std::string ToJson(const Value& value, bool indented) { return Dump(Convert(value), indented); }

std::string RenderJson(const View& view) {
  ResultWriter result;
  result.Add("schema", kSchema);
  result.Add("command", view.command);
  result.AddList("inputs", view.provenance.inputs);
  result.Add("warnings", view.provenance.warnings);
  result.Add("assumptions", view.provenance.assumptions);
  result.Add("unexamined", view.provenance.unexamined);
  result.AddList("checks", view.checks);
  result.AddList("findings", view.findings);
  for (const Member& member : view.data) result.Add(member.key, member.value);
  return std::move(result).Finish();
}

}  // namespace gputriage::report
