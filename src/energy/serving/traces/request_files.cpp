#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "energy/serving/traces/trace_fields.h"
#include "io/joined_tables.h"
#include "io/json.h"
#include "io/line_reader.h"
#include "io/number.h"

namespace gputriage::serving {
namespace {

constexpr double kMostTokens = 1e8;

struct Fields {
  std::size_t time = 0;
  std::size_t prompt = 0;
  std::size_t output = 0;
};

std::optional<Fields> FindFields(const std::vector<std::string>& names) {
  const auto prompt = io::FindColumn(
      names, {"prompt_tokens", "contexttokens", "context_tokens", "request_tokens", "input_tokens", "input_length",
              "input_len", "prompt_length", "prompt_len", "prompt_size", "num_prefill_tokens", "isl"});
  const auto output = io::FindColumn(
      names, {"output_tokens", "generatedtokens", "generated_tokens", "response_tokens", "completion_tokens",
              "output_length", "output_len", "token_size", "num_decode_tokens", "osl"});
  const auto time = prompt && output ? FindTimeField(names) : std::nullopt;
  if (!time || !prompt || !output) return std::nullopt;
  return Fields{*time, *prompt, *output};
}

bool IsRequestHeader(const std::vector<std::string>& names) { return FindFields(names).has_value(); }

// Mooncake counts milliseconds. Alibaba's traces have the same fields and a chat_id, and count seconds.
double UsualUnitS(const std::vector<std::string>& names, bool is_json) {
  const bool like_mooncake = io::FindColumn(names, {is_json ? "input_length" : "hash_ids"}).has_value();
  return like_mooncake && !io::FindColumn(names, {"chat_id"}) ? 1e-3 : 1;
}

class RequestList {
 public:
  RequestList(io::Input& input, TraceClock& clock) : input_(input), clock_(clock) {}

  // Gives the reason why the row is damaged, or nothing.
  std::string_view Add(std::optional<double> time_s, std::optional<double> prompt, std::optional<double> output) {
    const auto is_length = [](double n) { return n >= 0 && n <= kMostTokens && n == std::floor(n); };
    if (!time_s) return "unreadable time";
    if (!prompt || !output || !is_length(*prompt) || !is_length(*output)) return "unreadable token count";
    if (!clock_.IsWanted(*time_s)) return {};
    if (*prompt == 0 || *output == 0) {
      ++failed_;
    } else {
      file_.requests.push_back({*time_s, static_cast<std::uint32_t>(*prompt), static_cast<std::uint32_t>(*output)});
    }
    return {};
  }

  TraceFile Finish() && {
    if (failed_ > 0 && file_.requests.empty())
      input_.Fail(0, "every request has no prompt or no output", "", "Give a trace of requests that produced tokens.");
    if (failed_ > 0)
      input_.Warn(fmt::format("Left out {} with no prompt or no output, as failed.", Count(failed_, "request")));
    input_.CountRecords(file_.requests.size());
    clock_.Finish(file_);
    return std::move(file_);
  }

 private:
  io::Input& input_;
  TraceClock& clock_;
  TraceFile file_;
  std::size_t failed_ = 0;
};

// Those of the first request among the opening lines, or none.
std::vector<std::string> JsonKeys(std::string_view head) {
  constexpr int kLinesTried = 5;
  io::JsonParser parser;
  for (int tried = 0; tried < kLinesTried && !(head = Trim(head)).empty(); ++tried) {
    const std::string_view line = head.substr(0, head.find_first_of("\r\n"));
    head.remove_prefix(line.size());
    if (!line.starts_with('{')) continue;
    std::vector<std::string> keys;
    parser.Parse(line).ForEachMember([&](std::string_view key, io::JsonValue) { keys.emplace_back(key); });
    if (FindFields(keys)) return keys;
  }
  return {};
}

// Tokens are whole, so beside decimal commas the point in 1.234 can only mark thousands.
std::optional<double> ReadTokens(const io::TableReader& rows, std::size_t column, io::Dialect dialect) {
  const auto number = rows.Number(column);
  return number || !dialect.decimal_comma ? number : io::ParseNumber(std::string(rows.Cell(column)) + ",0", true);
}

}  // namespace

bool IsRequestTable(std::string_view head, const io::ReadOptions& options) {
  const auto layout = io::DetectTable(head, IsRequestHeader, options.columns);
  return layout && !HasSensorField(layout->header);
}

TraceFile ReadRequestTable(io::Input& input) {
  const io::TableLayout layout = io::RequireTable(
      input, IsRequestHeader, "A trace needs columns such as arrival_s, prompt_tokens and output_tokens.");
  const Fields fields = FindFields(layout.header).value_or(Fields());
  TraceClock clock(input, layout.header[fields.time], UsualUnitS(layout.header, false),
                   io::ResolveDateOrder(input, layout, fields.time));
  RequestList list(input, clock);
  io::WarnOfOverlap(input, layout);
  for (io::TableReader rows(input, layout); rows.Next();) {
    const std::string_view damage =
        list.Add(clock.Read(rows.Cell(fields.time), rows.Number(fields.time)),
                 ReadTokens(rows, fields.prompt, layout.dialect), ReadTokens(rows, fields.output, layout.dialect));
    if (!damage.empty()) rows.Skip(damage);
  }
  return std::move(list).Finish();
}

bool IsRequestLines(std::string_view head, const io::ReadOptions& /*options*/) { return !JsonKeys(head).empty(); }

TraceFile ReadRequestLines(io::Input& input) {
  const std::vector<std::string> keys = JsonKeys(input.Head());
  const auto fields = FindFields(keys);
  if (!fields)
    input.Fail(1, "no request is recognised", "", "Each line needs timestamp, input_length and output_length.");
  TraceClock clock(input, keys[fields->time], UsualUnitS(keys, true), input.Options().date_order);
  RequestList list(input, clock);
  io::JsonParser parser;
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    if (Trim(line).empty()) continue;
    const io::JsonValue row = parser.Parse(line);
    const io::JsonValue time = row.Member(keys[fields->time]);
    const std::string_view damage = row.Exists()
                                        ? list.Add(clock.Read(time.String().value_or(""), time.NumberOrNumeral()),
                                                   row.Member(keys[fields->prompt]).NumberOrNumeral(),
                                                   row.Member(keys[fields->output]).NumberOrNumeral())
                                        : "not JSON";
    if (!damage.empty()) input.Skip(damage, lines.LineNumber(), line);
  }
  return std::move(list).Finish();
}

}  // namespace gputriage::serving
