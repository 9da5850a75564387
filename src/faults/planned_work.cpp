#include "faults/planned_work.h"

#include <fmt/core.h>

#include <map>
#include <regex>

#include "base/error.h"
#include "base/text.h"

namespace gputriage::faults {
namespace {

constexpr const char* kUsualWords =
    "^(?!.*(un-?planned|un-?scheduled|emergency|fail|error|xid))(.*[^a-z])?"
    "(maint|planned|scheduled|upgrad|reimag|reprovision|patching|(firmware|bios|driver|kernel|os)[ _-]update)";
constexpr std::size_t kMostBytesMatched = 500;  // std::regex recurses for each character

std::regex Compile(const std::string& pattern) {
  try {
    return std::regex(pattern.empty() ? kUsualWords : pattern, std::regex::icase);
  } catch (const std::regex_error&) {
    throw UsageError(fmt::format(
        "the pattern for planned maintenance, {}, is not a regular expression. Try one such as 'maint|upgrade'.",
        Quoted(pattern)));
  }
}

}  // namespace

std::vector<bool> MarkPlanned(const std::vector<Outage>& outages, const std::string& pattern) {
  const std::regex expression = Compile(pattern);
  std::map<std::string_view, bool> known;
  const auto matches = [&](const std::string& text) {
    const auto [entry, is_new] = known.try_emplace(text, false);
    if (is_new) entry->second = !text.empty() && std::regex_search(text.substr(0, kMostBytesMatched), expression);
    return entry->second;
  };
  std::vector<bool> planned;
  planned.reserve(outages.size());
  for (const Outage& outage : outages)
    planned.push_back(outage.kind == Outage::Kind::kPlanned || matches(outage.reason) || matches(outage.category));
  return planned;
}

}  // namespace gputriage::faults
