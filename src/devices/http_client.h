#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "devices/url.h"

namespace gputriage::devices {

struct HttpOptions {
  std::string user;  // with the password, for basic authentication
  std::string password;
  std::string bearer_token;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string ca_file;  // trusted instead of the system's certificates
  bool verify_tls = true;
  bool keep_alive = false;                             // a BMC has few connections to spare
  double timeout_s = 30;                               // for a whole request, looking up the host's name aside
  std::size_t max_body_bytes = std::size_t{16} << 20;  // after decompression
};

struct HttpResponse {
  int status = 0;
  std::string body;
  std::string etag;
  double retry_after_s = 0;  // 0 where the server did not say

  bool Succeeded() const { return status >= 200 && status < 300; }
};

enum class HttpFailure : std::uint8_t { kPassing, kLasting, kLate, kTooLarge };

// There was no answer. The message holds no credentials.
class HttpError : public SystemError {
 public:
  HttpError(HttpFailure failure, const std::string& message) : SystemError(message), failure_(failure) {}
  HttpFailure Failure() const { return failure_; }

 private:
  HttpFailure failure_;
};

// Talks to one server, one request at a time. It uses no proxy and follows redirects only within that server, so
// credentials go nowhere else.
class HttpClient {
 public:
  // `check` is called each time that nothing has come for `quiet_s`. What it throws ends the request.
  struct Watch {
    double quiet_s = 0;
    std::function<void()> check;
  };

  // The URL's path is not used. Throws UsageError for options that cannot work.
  HttpClient(const Url& server, HttpOptions options);
  ~HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  // `target` starts with a slash and is already percent-encoded. Any status is an answer; where there is none, these
  // throw HttpError.
  HttpResponse Get(const std::string& target);
  HttpResponse Get(const std::string& target, const Watch& watch);
  HttpResponse Patch(const std::string& target, const std::string& content_type, const std::string& body,
                     const std::string& if_match = {});

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace gputriage::devices
