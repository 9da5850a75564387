#include "sources/pytorch/trace_event.h"

#include <simdjson.h>

#include <charconv>

#include "base/text.h"
#include "sources/pytorch/event_text.h"

namespace gputriage::sources {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(io::JsonBatch::kPaddingBytes >= simdjson::SIMDJSON_PADDING);

// A number's or a string's text. Escapes stay as they are, since real files hold invalid ones.
std::string_view Text(ondemand::value& value) {
  const std::string_view token = Trim(value.raw_json_token());
  if (token.size() >= 2 && token.front() == '"') return token.substr(1, token.size() - 2);
  return token == "null" ? std::string_view() : token;
}

template <typename Integer>
std::optional<Integer> Natural(std::string_view text) {
  Integer number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || (end != text.end() && *end != '.') || number < 0) return std::nullopt;
  return number;
}

// Compared in place: a key ends at its closing quote, and the padding makes reading past a short one safe.
class Key {
 public:
  explicit Key(const char* text) : text_(text) {}
  bool operator==(std::string_view name) const {
    return std::memcmp(text_, name.data(), name.size()) == 0 && text_[name.size()] == '"';
  }
  bool IsCapitalised() const { return *text_ >= 'A' && *text_ <= 'Z'; }

 private:
  const char* text_;
};

// False when the object is invalid, or `visit` returns false.
template <typename Source, typename Visit>
bool ForEachField(Source& source, Visit visit) {
  ondemand::object object;
  if (source.get_object().get(object) != simdjson::SUCCESS) return false;
  for (auto result : object) {
    ondemand::field field;
    if (std::move(result).get(field) != simdjson::SUCCESS) return false;
    if (!visit(Key(field.key().raw()), field.value())) return false;
  }
  return true;
}

void ReadCollectiveArgument(Key key, ondemand::value& value, EventArguments& arguments) {
  stragglers::CollectiveArguments& numbers = arguments.numbers;
  if (key == "Collective name") arguments.name = Text(value);
  if (key == "Process Group Name") arguments.group = Text(value);
  if (key == "Process Group Description") arguments.description = Text(value);
  if (key == "Process Group Ranks") arguments.ranks = Text(value);
  if (key == "Global rank start") arguments.first_rank = Natural<int>(Text(value));
  if (key == "Global rank stride") arguments.rank_stride = Natural<int>(Text(value));
  if (key == "Group size") numbers.group_size = Natural<int>(Text(value));
  if (key == "Seq") numbers.sequence = Natural<std::int64_t>(Text(value));
  if (key == "Src Rank") numbers.source_rank = Natural<int>(Text(value));
  if (key == "Dst Rank") numbers.destination_rank = Natural<int>(Text(value));
  if (key == "In msg nelems") numbers.input_elements = Natural<std::int64_t>(Text(value));
}

struct Fields {
  TraceEvent event;
  EventArguments arguments;
  std::string_view phase, start, duration, thread;

  bool Read(Key key, ondemand::value& value) {
    if (key == "ph") phase = Text(value);
    if (key == "name") event.name = Text(value);
    if (key == "ts") start = Text(value);
    if (key == "dur") duration = Text(value);
    if (key == "tid") thread = Text(value);
    if (key != "args" || Text(value) != "{") return true;
    return ForEachField(value, [this](Key inner, ondemand::value& item) { return ReadArgument(inner, item); });
  }

  bool ReadArgument(Key key, ondemand::value& value) {
    if (key.IsCapitalised()) ReadCollectiveArgument(key, value, arguments);
    if (key == "correlation")
      event.correlation = Natural<std::int64_t>(Text(value)).value_or(stragglers::kNoCorrelation);
    if (key == "stream") event.stream = Natural<int>(Text(value));
    if (key == "device") event.device = Natural<int>(Text(value));
    return true;
  }
};

// False when the event is unreadable.
bool ParseEvent(ondemand::parser& parser, std::string_view text, TraceEventKind kind, EventBatch& batch) {
  ondemand::document document;
  const std::size_t capacity = text.size() + io::JsonBatch::kPaddingBytes;
  if (parser.iterate(text.data(), text.size(), capacity).get(document) != simdjson::SUCCESS) return false;
  Fields fields;
  if (!ForEachField(document, [&](Key key, ondemand::value& value) { return fields.Read(key, value); })) return false;
  if (fields.phase != "X") return true;

  const auto start = ParseMicroseconds(fields.start);
  const auto duration = ParseMicroseconds(fields.duration);
  if (!start || !duration) return false;
  if (*start == 0 && *duration == 0) return true;  // the profiler never got its times

  TraceEvent& event = batch.events.emplace_back(fields.event);
  event.kind = kind;
  event.start = *start;
  event.end = *start + *duration;
  // A GPU event's thread is its stream, written as 7 or "stream 7".
  if (!event.stream) event.stream = Natural<int>(fields.thread.substr(fields.thread.rfind(' ') + 1));
  if (!fields.arguments.name.empty() || !fields.arguments.group.empty()) {
    event.arguments = static_cast<std::int32_t>(batch.arguments.size());
    batch.arguments.push_back(fields.arguments);
  }
  return true;
}

}  // namespace

struct TraceEventParser::State {
  ondemand::parser parser;
};

TraceEventParser::TraceEventParser() : state_(std::make_unique<State>()) {}
TraceEventParser::~TraceEventParser() = default;

void TraceEventParser::Parse(const io::JsonBatch& json, EventBatch& batch) {
  batch.events.clear();
  batch.arguments.clear();
  batch.unreadable.clear();
  batch.repaired.clear();
  for (const std::string_view element : json.elements) {
    const auto kind = WantedKind(element);
    if (!kind || ParseEvent(state_->parser, element, *kind, batch)) continue;
    std::string& mended = batch.repaired.emplace_back(RepairEvent(element));
    const std::size_t size = mended.size();
    mended.append(io::JsonBatch::kPaddingBytes, ' ');
    if (!ParseEvent(state_->parser, {mended.data(), size}, *kind, batch)) batch.unreadable.push_back(element);
  }
}

}  // namespace gputriage::sources
