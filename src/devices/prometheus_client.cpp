#include "devices/prometheus_client.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "base/text.h"

namespace gputriage::devices {
namespace {

constexpr int kRetries = 3;
constexpr std::chrono::milliseconds kFirstWait{500};
constexpr int kMostToldWaits = 10;
constexpr double kLongestToldWaitS = 900;  // one wrong header must not blind a controller for days
// A query may rightly take minutes. A server is silent when it does not answer a trivial question either.
constexpr double kQuietS = 4;
constexpr double kSignOfLifeS = 8;

class PassingFailure : public SystemError {
 public:
  using SystemError::SystemError;
};

class ToldToWait : public SystemError {
 public:
  using SystemError::SystemError;
};

HttpOptions KeptAlive(HttpOptions options) {
  options.keep_alive = true;
  return options;
}

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = IsLetter(c) || IsDigit(c) || Contains("-._", {&c, 1});
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

// The servers share no status or error type for their limits.
bool NamesLimit(const std::string& error) {
  constexpr std::array kWords = {"too many", "exceed", "limit", "more than", "timed out", "not enough memory"};
  return std::ranges::any_of(kWords, [text = ToLower(error)](const char* word) { return Contains(text, word); });
}

}  // namespace

PrometheusClient::PrometheusClient(const Url& server, const HttpOptions& options, OnPartial on_partial)
    : server_(server),
      options_(options),
      secrets_{options.bearer_token, options.password},
      on_partial_(std::move(on_partial)),
      http_(server, KeptAlive(options)) {
  std::erase(secrets_, "");
}

std::unique_ptr<PrometheusClient> PrometheusClient::Sibling() const {
  auto sibling = std::make_unique<PrometheusClient>(server_, options_, on_partial_);
  sibling->not_before_ = not_before_;
  return sibling;
}

void PrometheusClient::AwaitTurn() const {
  for (Clock::time_point turn = *not_before_; turn > Clock::now(); turn = *not_before_) {
    if (std::chrono::duration<double>(turn - Clock::now()).count() > options_.timeout_s) {
      throw SystemError(fmt::format("{}: it is busy, and asks for a wait of over {} s (Retry-After).", server_.Origin(),
                                    options_.timeout_s));
    }
    std::this_thread::sleep_until(turn);
  }
}

void PrometheusClient::RequireSignOfLife() const {
  HttpOptions options = options_;
  options.timeout_s = kSignOfLifeS;
  try {
    HttpClient(server_, options).Get(server_.path + "/api/v1/status/buildinfo");  // any status will do
  } catch (const HttpError& error) {
    if (error.Failure() != HttpFailure::kLate) return;
    throw SystemError(
        fmt::format("{}: the server has been silent for {} s.", server_.Origin(), kQuietS + kSignOfLifeS));
  }
}

io::JsonValue PrometheusClient::Ask(std::string_view endpoint, const Parameters& parameters) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : parameters) pairs.push_back(PercentEncoded(name) + "=" + PercentEncoded(value));
  const std::string target = fmt::format("{}/api/v1/{}?{}", server_.path, endpoint, Join(pairs, "&"));
  for (int retries = 0, told_waits = 0;;) {
    AwaitTurn();
    try {
      return AskOnce(target);
    } catch (const ToldToWait&) {
      if (told_waits++ == kMostToldWaits) throw;
    } catch (const PassingFailure&) {
      if (retries == kRetries) throw;
      std::this_thread::sleep_for(kFirstWait * (1 << retries++));
    }
  }
}

io::JsonValue PrometheusClient::AskOnce(const std::string& target) {
  HttpResponse response;
  try {
    response = http_.Get(target, {kQuietS, [this] { RequireSignOfLife(); }});
  } catch (const HttpError& error) {
    if (error.Failure() == HttpFailure::kTooLarge) throw QueryTooLarge(error.what());
    if (error.Failure() == HttpFailure::kLasting) throw;
    throw PassingFailure(error.what());
  }
  if (response.retry_after_s > 0 && (response.status == 429 || response.status == 503)) {
    const std::chrono::duration<double> wait(std::min(response.retry_after_s, kLongestToldWaitS));
    *not_before_ = std::max(not_before_->load(), Clock::now() + std::chrono::duration_cast<Clock::duration>(wait));
    throw ToldToWait(fmt::format("{}: HTTP status {}: it stays busy.", server_.Origin(), response.status));
  }
  const io::JsonValue reply = parser_.Parse(response.body);
  if (!response.Succeeded() || reply.Member("status").String() != "success") FailWith(response.status, reply);
  reply.Member("warnings").ForEachItem([&](io::JsonValue warning) { on_partial_(WithoutSecrets(warning)); });
  if (reply.Member("isPartial").Boolean().value_or(false)) on_partial_("a storage node did not answer");
  return reply.Member("data");
}

void PrometheusClient::FailWith(int status, io::JsonValue reply) const {
  const std::string start = fmt::format("{}: HTTP status {}", server_.Origin(), status);
  if (status == 401 || status == 403)
    throw SystemError(start + ": access is refused. Check the credentials and tenant.");
  if (status == 404) throw SystemError(start + ": no query API is here. Give the address up to, but without, /api/v1.");
  const std::string error = WithoutSecrets(reply.Member("error"));
  if (status == 200 && error.empty()) throw PassingFailure(start + ", but not a whole reply of the Prometheus API.");
  const std::string message = error.empty() ? start + "." : fmt::format("{}: {}.", start, error);
  if (status == 429) throw PassingFailure(message);
  if (status == 413 || status == 414 || status == 504 || NamesLimit(error)) throw QueryTooLarge(message);
  if (status >= 500) throw PassingFailure(message);
  throw SystemError(message);
}

std::string PrometheusClient::WithoutSecrets(io::JsonValue text) const {
  constexpr std::size_t kMostBytes = 600;
  const std::string_view words = text.String().value_or("");
  const bool tells = Contains(words, "Basic ") ||
                     std::ranges::any_of(secrets_, [&](const std::string& secret) { return Contains(words, secret); });
  if (tells) return NamesLimit(std::string(words)) ? "a limit was exceeded" : "its words may hold credentials";
  // The cause comes last, after a copy of the query.
  return Printable(words.substr(words.size() - std::min(words.size(), kMostBytes)));
}

bool IsPromqlName(std::string_view text) {
  return !text.empty() && !IsDigit(text[0]) &&
         std::ranges::all_of(text, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; });
}

std::string PromqlString(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    const auto byte = static_cast<unsigned char>(c);
    literal += byte < ' ' ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return literal + '"';
}

std::optional<std::string> PromqlMatcher(std::string_view text) {
  const std::string_view name = text.substr(0, text.find_first_of("=!"));
  for (const std::string_view relation : {"=~", "!~", "!=", "="}) {
    if (!IsPromqlName(name) || name == "__name__" || !text.substr(name.size()).starts_with(relation)) continue;
    std::string_view value = text.substr(name.size() + relation.size());
    if (value.size() > 1 && value.starts_with('"') && value.ends_with('"')) value = value.substr(1, value.size() - 2);
    return fmt::format("{}{}{}", name, relation, PromqlString(value));
  }
  return std::nullopt;
}

std::string PromqlAnyOf(const std::vector<std::string>& values) {
  std::vector<std::string> patterns;
  for (const std::string& value : values) {
    std::string& pattern = patterns.emplace_back();
    for (const char c : value) {
      if (Contains(R"(\.+*?()|[]{}^$)", {&c, 1})) pattern += '\\';
      pattern += c;
    }
  }
  return PromqlString(Join(patterns, "|"));
}

}  // namespace gputriage::devices
