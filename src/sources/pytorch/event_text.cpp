#include "sources/pytorch/event_text.h"

#include <cmath>

#include "base/text.h"
#include "io/number.h"

namespace gputriage::sources {
namespace {

constexpr std::int64_t kMostMicroseconds = 4'000'000'000'000'000;  // the year 2096; two such times still add up

// What follows the opening quote of the key's string value, to the end of the element.
std::string_view TextOf(std::string_view element, std::string_view key_and_quote) {
  for (auto at = element.find(key_and_quote, 1); at != std::string_view::npos;
       at = element.find(key_and_quote, at + 1)) {
    if (element[at - 1] != '"') continue;
    std::string_view rest = Trim(element.substr(at + key_and_quote.size()));
    if (!rest.starts_with(':')) continue;
    rest = Trim(rest.substr(1));
    return rest.starts_with('"') ? rest.substr(1) : std::string_view();
  }
  return {};
}

std::optional<TraceEventKind> HostEventKind(std::string_view name) {
  if (name.starts_with("ProfilerStep#")) return TraceEventKind::kStep;
  if (name.starts_with("record_param_comms\"")) return TraceEventKind::kDescription;
  if (name.starts_with("enumerate(DataLoader)#")) return TraceEventKind::kLoader;
  if (name.starts_with("gloo:")) return TraceEventKind::kGloo;
  if (name.starts_with("nccl:")) return TraceEventKind::kEnqueue;
  return std::nullopt;
}

// Frequent calls that neither launch work nor wait for it.
bool IsBookkeeping(std::string_view call) {
  for (const std::string_view prefix : {"cuda", "hip", "cu"}) {
    if (call.starts_with(prefix)) call.remove_prefix(prefix.size());
  }
  for (const std::string_view start : {"EventQuery", "EventRecord", "Get", "DeviceGet", "FuncGet", "StreamGet", "Peek",
                                       "StreamIsCapturing", "StreamWaitEvent", "Occupancy", "PointerGet"}) {
    if (call.starts_with(start)) return true;
  }
  return false;
}

}  // namespace

std::optional<TraceEventKind> WantedKind(std::string_view element) {
  std::string_view category = TextOf(element, "cat\"");
  category = category.substr(0, category.find('"'));
  if (category == "cpu_op" || category == "user_annotation" || category == "Operator") {
    return HostEventKind(TextOf(element, "name\""));
  }
  if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") {
    return IsBookkeeping(TextOf(element, "name\"")) ? std::nullopt : std::optional(TraceEventKind::kHostCall);
  }
  if (category == "kernel" || category == "Kernel") return TraceEventKind::kKernel;
  if (category == "gpu_memcpy" || category == "gpu_memset" || category == "Memcpy" || category == "Memset") {
    return TraceEventKind::kCopyOrFill;
  }
  return std::nullopt;
}

std::optional<TimeNs> ParseMicroseconds(std::string_view text) {
  std::size_t at = 0;
  std::int64_t whole = 0;
  for (; at < text.size() && IsDigit(text[at]) && whole <= kMostMicroseconds; ++at) whole = whole * 10 + text[at] - '0';
  if (at > 0 && whole <= kMostMicroseconds) {
    TimeNs time = whole * 1000;
    if (at < text.size() && text[at] == '.') ++at;
    for (TimeNs place = 100; at < text.size() && IsDigit(text[at]); ++at, place /= 10) time += place * (text[at] - '0');
    if (at == text.size()) return time;
  }
  const auto number = io::ParseNumber(text);  // with an exponent
  if (!number || *number < 0 || *number > static_cast<double>(kMostMicroseconds)) return std::nullopt;
  return std::llround(*number * 1000);
}

std::string RepairEvent(std::string_view element) {
  std::string mended;
  bool in_string = false;
  bool escaped = false;
  char previous = 0;
  for (const char c : element) {
    if (!in_string && previous == ':' && (c == ',' || c == '}')) mended += "null";
    mended += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = c == '\\' && !escaped;
    if (!IsBlank(c)) previous = c;
  }
  return mended;
}

}  // namespace gputriage::sources
