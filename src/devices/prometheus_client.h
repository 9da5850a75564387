#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "devices/http_client.h"
#include "io/json.h"

namespace gputriage::devices {

// The server refused a query for its size, so a smaller one may succeed.
class QueryTooLarge : public SystemError {
 public:
  using SystemError::SystemError;
};

// Speaks the HTTP API that Prometheus, VictoriaMetrics, Thanos and Mimir share.
class PrometheusClient {
 public:
  using Parameters = std::vector<std::pair<std::string_view, std::string>>;
  // Told the server's words when it answers with less than it was asked for.
  using OnPartial = std::function<void(const std::string&)>;

  PrometheusClient(const Url& server, const HttpOptions& options, OnPartial on_partial);

  // For another thread. When the server tells one of them to wait, all do.
  std::unique_ptr<PrometheusClient> Sibling() const;

  // The "data" of /api/v1/ENDPOINT, which lasts until the next call. Failures that may pass are retried with back-off,
  // or after the server's Retry-After where that is within the time-out. A silent server is given up within 15 s.
  // Throws QueryTooLarge or SystemError, neither of which holds credentials.
  io::JsonValue Ask(std::string_view endpoint, const Parameters& parameters);

 private:
  using Clock = std::chrono::steady_clock;

  void AwaitTurn() const;
  void RequireSignOfLife() const;
  io::JsonValue AskOnce(const std::string& target);
  [[noreturn]] void FailWith(int status, io::JsonValue reply) const;
  std::string WithoutSecrets(io::JsonValue text) const;

  Url server_;
  HttpOptions options_;
  std::shared_ptr<std::atomic<Clock::time_point>> not_before_ = std::make_shared<std::atomic<Clock::time_point>>();
  std::vector<std::string> secrets_;
  OnPartial on_partial_;
  HttpClient http_;
  io::JsonParser parser_;
};

bool IsPromqlName(std::string_view text);
// A string literal that holds exactly `text`.
std::string PromqlString(std::string_view text);
// From NAME=VALUE, or !=, =~ or !~ for the =. The value may be in quotes. Nothing for any other text.
std::optional<std::string> PromqlMatcher(std::string_view text);
// A string literal for =~ that matches these values and no other.
std::string PromqlAnyOf(const std::vector<std::string>& values);

}  // namespace gputriage::devices
