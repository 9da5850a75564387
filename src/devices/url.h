#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gputriage::devices {

// SCHEME://HOST[:PORT][/PATH]
struct Url {
  std::string scheme;
  std::string host;  // an IPv6 address comes without its brackets
  std::optional<int> port;
  std::string path;  // without a final slash

  std::string Origin() const;
};

// Throws UsageError, which does not repeat the text, for anything else: a user and password in it are refused.
Url ParseUrl(std::string_view text);

}  // namespace gputriage::devices
