#include "devices/http_server.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <httplib.h>
#include <poll.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "devices/url.h"

namespace gputriage::devices {
namespace {

using Clock = std::chrono::steady_clock;
using TlsContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

constexpr std::size_t kMostClients = 128;
constexpr std::size_t kMostRequestBytes = std::size_t{32} << 10;

// httplib's own time-outs start again with each byte, and it takes any number of headers. This stream bounds both.
class BoundedStream : public httplib::Stream {
 public:
  BoundedStream(int socket, SSL_CTX* tls, double timeout_s)
      : socket_(socket),
        tls_(tls != nullptr ? SSL_new(tls) : nullptr, SSL_free),
        timeout_(static_cast<std::int64_t>(timeout_s * 1e3)),
        usable_(fcntl(socket, F_SETFL, O_NONBLOCK) == 0 &&
                (tls == nullptr || (tls_ && SSL_set_fd(tls_.get(), socket) == 1))) {
    if (tls_) SSL_set_accept_state(tls_.get());
  }

  bool is_readable() const override { return usable_; }
  bool is_writable() const override { return usable_; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }

  ssize_t read(char* bytes, std::size_t size) override {
    if (taken_ == received_) {
      if (received_ == request_.size()) return -1;
      char* const room = request_.data() + received_;
      const int capacity = static_cast<int>(request_.size() - received_);
      const ssize_t count = Transfer(POLLIN, [&]() -> ssize_t {
        return tls_ ? SSL_read(tls_.get(), room, capacity) : recv(socket_, room, request_.size() - received_, 0);
      });
      if (count <= 0) return -1;
      received_ += static_cast<std::size_t>(count);
    }
    size = std::min(size, received_ - taken_);
    std::memcpy(bytes, request_.data() + taken_, size);
    taken_ += size;
    return static_cast<ssize_t>(size);
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    if (!std::exchange(replying_, true)) deadline_ = Clock::now() + timeout_;
    return Transfer(POLLOUT, [&]() -> ssize_t {
      return tls_ ? SSL_write(tls_.get(), bytes, static_cast<int>(size)) : send(socket_, bytes, size, MSG_NOSIGNAL);
    });
  }

  void End() {
    if (tls_ && usable_) SSL_shutdown(tls_.get());
  }

 private:
  ssize_t Transfer(short event, const std::function<ssize_t()>& attempt) {
    while (usable_) {
      const ssize_t count = attempt();
      if (count > 0) return count;
      bool blocked = count < 0 && (errno == EAGAIN || errno == EINTR);
      if (tls_) {
        const int error = SSL_get_error(tls_.get(), static_cast<int>(count));
        blocked = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
        event = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
      }
      const auto left_ms = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now()).count();
      pollfd waiting{socket_, event, 0};
      usable_ = blocked && left_ms > 0 && poll(&waiting, 1, static_cast<int>(left_ms)) != 0;
    }
    return -1;
  }

  int socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_;
  std::chrono::milliseconds timeout_;
  bool usable_;
  bool replying_ = false;
  Clock::time_point deadline_ = Clock::now() + timeout_;
  std::array<char, kMostRequestBytes> request_{};
  std::size_t received_ = 0;
  std::size_t taken_ = 0;
};

struct InlineQueue : httplib::TaskQueue {
  using Accepted = decltype(std::declval<TaskQueue&>().enqueue({}));  // void in httplib 0.11, bool in 0.18
  Accepted enqueue(std::function<void()> task) override {
    task();
    return static_cast<Accepted>(true);
  }
  void shutdown() override {}
};

TlsContext LoadCertificate(const HttpServerOptions& options) {
  if (options.certificate_file.empty() && options.key_file.empty()) return {nullptr, SSL_CTX_free};
  TlsContext tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!tls) throw SystemError("TLS could not be set up.");
  SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION);
  SSL_CTX_set_session_cache_mode(tls.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_default_passwd_cb(tls.get(), [](char*, int, int, void*) { return 0; });  // never prompt
  if (SSL_CTX_use_certificate_chain_file(tls.get(), options.certificate_file.c_str()) != 1)
    throw UsageError(fmt::format("{} is not a readable PEM certificate.", Quoted(options.certificate_file)));
  if (SSL_CTX_use_PrivateKey_file(tls.get(), options.key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls.get()) != 1) {
    throw UsageError(fmt::format("{} is not the certificate's unencrypted PEM key.", Quoted(options.key_file)));
  }
  return tls;
}

// The time taken depends only on the length of what was offered.
bool HasToken(std::string_view header, std::string_view token) {
  constexpr std::string_view kScheme = "Bearer ";
  if (!EqualsIgnoreCase(header.substr(0, kScheme.size()), kScheme)) return false;
  const std::string_view offered = Trim(header.substr(kScheme.size()));
  std::string expected(offered.size(), ' ');
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = token[i % token.size()];
  return CRYPTO_memcmp(offered.data(), expected.data(), offered.size()) == 0 && offered.size() == token.size();
}

}  // namespace

class HttpServer::Core : public httplib::Server {
 public:
  Core(HttpServerOptions options, std::vector<HttpRoute> routes)
      : options_(std::move(options)), routes_(std::move(routes)), tls_(LoadCertificate(options_)) {
    std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL
    new_task_queue = [] { return new InlineQueue; };
    set_tcp_nodelay(true);
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      const HttpReply reply = Answer(request);
      response.status = reply.status;
      response.set_content(reply.body, reply.content_type);
      response.set_header("Cache-Control", "no-store");
      response.set_header("X-Content-Type-Options", "nosniff");
      if (reply.status == 401) response.set_header("WWW-Authenticate", "Bearer");
      if (reply.status == 405) response.set_header("Allow", "GET, HEAD");
      return HandlerResponse::Handled;
    });
    Bind();
    listener_ = std::thread([this] {
      listen_after_bind();
      listened_ = true;
    });
    while (!is_running() && !listened_) std::this_thread::yield();  // until then, stop() would do nothing
  }

  ~Core() override {
    stop();
    listener_.join();
    std::unique_lock lock(mutex_);
    for (const int client : clients_) ::shutdown(client, SHUT_RDWR);
    client_left_.wait(lock, [&] { return threads_ == 0; });
  }

  int Port() const { return options_.port; }
  std::string Address() const { return Url{tls_ ? "https" : "http", options_.host, options_.port, ""}.Origin(); }

 private:
  void Bind() {
    // httplib's default, SO_REUSEPORT, would let a second server take half the requests.
    set_socket_options([](int socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    errno = 0;
    const int port = options_.port == 0                           ? bind_to_any_port(options_.host)
                     : bind_to_port(options_.host, options_.port) ? options_.port
                                                                  : -1;
    if (port < 0 || ::listen(svr_sock_, SOMAXCONN) != 0) {  // httplib's backlog is 5
      const std::string cause = errno != 0 ? std::strerror(errno) : "no such address";
      throw SystemError(fmt::format("Cannot listen on {}: {}.", Printable(Address()), cause));
    }
    options_.port = port;
  }

  HttpReply Answer(const httplib::Request& request) const {
    const auto route = std::ranges::find(routes_, request.path, &HttpRoute::path);
    const bool guarded = !options_.bearer_token.empty() && (route == routes_.end() || route->needs_token);
    if (guarded && !HasToken(request.get_header_value("Authorization"), options_.bearer_token))
      return {.status = 401, .body = "This needs the bearer token.\n"};
    if (route == routes_.end()) return {.status = 404, .body = "There is no such page.\n"};
    if (request.method != "GET" && request.method != "HEAD") return {.status = 405, .body = "This is read-only.\n"};
    try {
      return route->answer();
    } catch (const std::exception& error) {
      return {.status = 500, .body = Printable(error.what()) + "\n"};
    }
  }

  bool process_and_close_socket(socket_t socket) override {
    const std::lock_guard lock(mutex_);
    if (clients_.size() >= kMostClients) {
      ::shutdown(clients_.front(), SHUT_RDWR);
      clients_.erase(clients_.begin());
    }
    try {
      if (threads_ < 2 * kMostClients) {
        std::thread([this, socket] { Serve(socket); }).detach();
        clients_.push_back(socket);
        ++threads_;
        return true;
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): out of threads, so turn this client away
    }
    close(socket);
    return false;
  }

  // httplib 0.18 also wants both ends' addresses, which nothing here reads.
  template <typename Prepare>
  void ProcessOneRequest(httplib::Stream& stream, const Prepare& prepare) {
    bool closed = false;
    if constexpr (requires { process_request(stream, true, closed, prepare); }) {
      process_request(stream, true, closed, prepare);
    } else {
      process_request(stream, "", 0, "", 0, true, closed, prepare);
    }
  }

  void Serve(int socket) {
    {
      BoundedStream stream(socket, tls_.get(), options_.timeout_s);
      ProcessOneRequest(stream, [](httplib::Request& request) {
        request.headers.erase("Accept-Encoding");  // httplib's Brotli takes seconds for a page
        request.ranges.clear();
      });
      stream.End();
    }
    if (tls_) OPENSSL_thread_stop();
    const std::lock_guard lock(mutex_);
    std::erase(clients_, socket);
    close(socket);
    --threads_;
    client_left_.notify_all();
  }

  HttpServerOptions options_;
  const std::vector<HttpRoute> routes_;
  const TlsContext tls_;
  std::thread listener_;
  std::atomic<bool> listened_ = false;

  std::mutex mutex_;
  std::condition_variable client_left_;
  std::vector<int> clients_;  // oldest first
  std::size_t threads_ = 0;
};

HttpServerOptions ParseListenAddress(std::string_view text) {
  constexpr int kHighestPort = 65535;
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::string port(colon == std::string_view::npos ? "" : text.substr(colon + 1));
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || (!bracketed && Contains(host, ":")) || !AllDigits(port) || port.size() > 5 ||
      std::stoi(port) > kHighestPort) {
    throw UsageError(fmt::format("{} is not HOST:PORT, such as 127.0.0.1:9477 or [::1]:9477.", Quoted(text)));
  }
  return {.host = std::string(host), .port = std::stoi(port)};
}

HttpServer::HttpServer(const HttpServerOptions& options, std::vector<HttpRoute> routes)
    : core_(std::make_unique<Core>(options, std::move(routes))) {}
HttpServer::~HttpServer() = default;

int HttpServer::Port() const { return core_->Port(); }
std::string HttpServer::Address() const { return core_->Address(); }

}  // namespace gputriage::devices
