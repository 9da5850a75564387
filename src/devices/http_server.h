#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gputriage::devices {

struct HttpReply {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

struct HttpRoute {
  std::string path;
  std::function<HttpReply()> answer;  // called on several threads at once; an exception gives status 500
  bool needs_token = true;
};

struct HttpServerOptions {
  std::string host = "127.0.0.1";
  int port = 0;                  // 0: any that is free
  std::string bearer_token;      // empty: none is asked for
  std::string certificate_file;  // with key_file, both PEM: TLS
  std::string key_file;
  double timeout_s = 10;  // for a whole request, and again for a whole reply
};

// The host and port of "HOST:PORT" or "[IPV6]:PORT". Throws UsageError.
HttpServerOptions ParseListenAddress(std::string_view text);

// Answers GET and HEAD in the background for as long as it lives. Each connection has a thread and a deadline, and when
// there are too many the oldest is dropped, so that slow clients hold up nobody.
class HttpServer {
 public:
  // Throws UsageError for an unusable certificate, and SystemError where it cannot listen.
  HttpServer(const HttpServerOptions& options, std::vector<HttpRoute> routes);
  ~HttpServer();  // drops its clients and waits for answers in progress
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  int Port() const;
  std::string Address() const;  // "http://127.0.0.1:9477"

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace gputriage::devices
