#include "devices/http_client.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <exception>

#include "base/text.h"

namespace gputriage::devices {
namespace {

using HttpClock = std::chrono::steady_clock;
using CurlNumber = long;  // NOLINT(google-runtime-int): libcurl's variadic calls need exactly this
using CurlUrl = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;
using CurlList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

constexpr int kMostRedirects = 3;

bool HasControlCharacter(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return static_cast<unsigned char>(c) < ' '; });
}

void CheckOptions(const Url& server, const HttpOptions& options) {
  if (server.scheme != "http" && server.scheme != "https")
    throw UsageError("the address must start with https:// or http://.");
  if (!options.ca_file.empty() && access(options.ca_file.c_str(), R_OK) != 0) {
    throw UsageError(fmt::format("{}: {}", Printable(options.ca_file), std::strerror(errno)));
  }
  const auto is_broken = [](const auto& header) { return HasControlCharacter(header.first + header.second); };
  if (HasControlCharacter(options.bearer_token) || std::ranges::any_of(options.headers, is_broken)) {
    throw UsageError("a token or header holds a line break or another control character.");
  }
}

template <typename Value>
void SetOption(CURL* curl, CURLoption option, Value value) {
  if (const CURLcode code = curl_easy_setopt(curl, option, value); code != CURLE_OK)
    throw SystemError(
        fmt::format("libcurl refuses option {}: {}.", static_cast<int>(option), curl_easy_strerror(code)));
}

// The one place that decides whose certificates are trusted. libcurl's built-in paths are those of the machine that
// built it, so the running machine's bundle is looked for.
void ChooseCaStore(CURL* curl, const std::string& ca_file) {
  constexpr std::array kBundles = {"/etc/ssl/certs/ca-certificates.crt",  // Debian and Ubuntu
                                   "/etc/pki/tls/certs/ca-bundle.crt",    // Red Hat and Rocky
                                   "/etc/ssl/ca-bundle.pem",              // SUSE
                                   "/etc/ssl/cert.pem"};
  const char* file = ca_file.c_str();
  const char* folder = nullptr;
  if (ca_file.empty()) {
    const auto first_readable = [](const char* variable, const auto& paths) -> const char* {
      if (const char* chosen = std::getenv(variable); chosen != nullptr && *chosen != 0)
        return access(chosen, R_OK) == 0 ? chosen : nullptr;
      const auto found = std::ranges::find_if(paths, [](const char* path) { return access(path, R_OK) == 0; });
      return found == paths.end() ? nullptr : *found;
    };
    file = first_readable("SSL_CERT_FILE", kBundles);
    folder = first_readable("SSL_CERT_DIR", std::array{"/etc/ssl/certs"});
  }
  SetOption(curl, CURLOPT_CAINFO, file);
  SetOption(curl, CURLOPT_CAPATH, folder);
}

std::string UrlPart(const CurlUrl& url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return {};
  return std::unique_ptr<char, decltype(&curl_free)>(text, curl_free).get();
}

// The target on `origin` that a redirect names, still encoded. Nothing if it is on another server.
std::optional<std::string> TargetWithin(const std::string& origin, const char* address) {
  const CurlUrl ours(curl_url(), curl_url_cleanup);
  const CurlUrl theirs(curl_url(), curl_url_cleanup);
  if (address == nullptr || curl_url_set(ours.get(), CURLUPART_URL, origin.c_str(), 0) != CURLUE_OK ||
      curl_url_set(theirs.get(), CURLUPART_URL, address, 0) != CURLUE_OK) {
    return std::nullopt;
  }
  for (const CURLUPart part : {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
    if (!EqualsIgnoreCase(UrlPart(ours, part), UrlPart(theirs, part))) return std::nullopt;
  }
  const std::string query = UrlPart(theirs, CURLUPART_QUERY);
  return UrlPart(theirs, CURLUPART_PATH) + (query.empty() ? "" : "?" + query);
}

// Under CURLOPT_NOSIGNAL, which threads need, OpenSSL's write to a closed connection could end the process.
class SigpipeHeldBack {
 public:
  SigpipeHeldBack() {
    sigemptyset(&pipe_);
    sigaddset(&pipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_, &before_);
  }
  SigpipeHeldBack(const SigpipeHeldBack&) = delete;
  SigpipeHeldBack& operator=(const SigpipeHeldBack&) = delete;
  ~SigpipeHeldBack() {
    constexpr timespec kNoWait{};
    sigtimedwait(&pipe_, nullptr, &kNoWait);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t pipe_{};
  sigset_t before_{};
};

// What libcurl's callbacks share. No exception may pass through libcurl.
struct Transfer {
  std::size_t max_body_bytes = 0;
  const HttpClient::Watch* watch = nullptr;
  std::string body;
  bool too_large = false;
  HttpClock::time_point last_heard = HttpClock::now();
  std::exception_ptr failure;

  static std::size_t Receive(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    transfer.too_large = size > transfer.max_body_bytes - transfer.body.size();
    if (transfer.too_large) return 0;
    transfer.last_heard = HttpClock::now();
    return transfer.Attempt([&] { transfer.body.append(data, size); }) ? size : 0;
  }

  static int Tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    const HttpClient::Watch& watch = *transfer.watch;
    if (transfer.failure) return 1;
    if (!watch.check || HttpClock::now() - transfer.last_heard < std::chrono::duration<double>(watch.quiet_s)) return 0;
    const bool goes_on = transfer.Attempt(watch.check);
    transfer.last_heard = HttpClock::now();
    return goes_on ? 0 : 1;
  }

  template <typename Action>
  bool Attempt(const Action& action) {
    try {
      action();
    } catch (...) {
      failure = std::current_exception();
    }
    return !failure;
  }
};

struct Outgoing {
  std::string target;
  const std::string* patch = nullptr;  // the body; null for a GET
  std::vector<std::pair<std::string, std::string>> headers;
  HttpClient::Watch watch;
};

}  // namespace

class HttpClient::Connection {
 public:
  Connection(const Url& server, HttpOptions options) : origin_(server.Origin()), options_(std::move(options)) {
    static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (started == CURLE_OK) curl_.reset(curl_easy_init());
    if (!curl_) Fail(HttpFailure::kPassing, "libcurl did not start");
    CURL* curl = curl_.get();
    SetOption(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    SetOption(curl, CURLOPT_PROXY, "");  // whatever http_proxy and its kin say
    SetOption(curl, CURLOPT_NOSIGNAL, 1L);
    SetOption(curl, CURLOPT_HTTP_VERSION, CurlNumber{CURL_HTTP_VERSION_1_1});
    SetOption(curl, CURLOPT_FORBID_REUSE, options_.keep_alive ? 0L : 1L);
    SetOption(curl, CURLOPT_PATH_AS_IS, 1L);
    SetOption(curl, CURLOPT_USERAGENT, "gputriage");
    SetOption(curl, CURLOPT_ACCEPT_ENCODING, "identity");  // what comes compressed all the same is decoded
    SetOption(curl, CURLOPT_WRITEFUNCTION, &Transfer::Receive);
    SetOption(curl, CURLOPT_XFERINFOFUNCTION, &Transfer::Tick);
    SetOption(curl, CURLOPT_SSL_VERIFYPEER, options_.verify_tls ? 1L : 0L);
    SetOption(curl, CURLOPT_SSL_VERIFYHOST, options_.verify_tls ? 2L : 0L);
    if (server.scheme == "https") ChooseCaStore(curl, options_.ca_file);
    if (!options_.bearer_token.empty()) {
      options_.headers.emplace_back("Authorization", "Bearer " + options_.bearer_token);
    } else if (!options_.user.empty()) {
      SetOption(curl, CURLOPT_USERNAME, options_.user.c_str());
      SetOption(curl, CURLOPT_PASSWORD, options_.password.c_str());
    }
  }

  // libcurl would follow a redirect to any server, and take our own headers there.
  HttpResponse Send(Outgoing request) {
    const std::chrono::duration<double> timeout(options_.timeout_s);
    const auto deadline = HttpClock::now() + std::chrono::duration_cast<HttpClock::duration>(timeout);
    request.headers.insert(request.headers.end(), options_.headers.begin(), options_.headers.end());
    for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
      HttpResponse response = SendOnce(request, deadline);
      // The other redirects would turn a PATCH into a GET.
      const bool moved = response.status == 307 || response.status == 308 ||
                         (request.patch == nullptr && response.status >= 301 && response.status <= 303);
      if (!moved) return response;
      const auto target = TargetWithin(origin_, Info<char*>(CURLINFO_REDIRECT_URL));
      if (!target) Fail(HttpFailure::kLasting, "it redirects to another address, which is not followed");
      request.target = *target;
    }
    Fail(HttpFailure::kLasting, "it redirects too many times");
  }

 private:
  [[noreturn]] void Fail(HttpFailure failure, std::string_view problem) const {
    throw HttpError(failure, fmt::format("{}: {}.", origin_, problem));
  }

  [[noreturn]] void FailWith(CURLcode code) const {
    using enum HttpFailure;
    switch (code) {
      case CURLE_OPERATION_TIMEDOUT:
        Fail(kLate, fmt::format("no whole answer within {} s", options_.timeout_s));
      case CURLE_COULDNT_RESOLVE_HOST:
        Fail(kPassing, "cannot connect, as the name is not known");
      case CURLE_COULDNT_CONNECT:
        Fail(kPassing, "cannot connect");
      case CURLE_SSL_CONNECT_ERROR:
        Fail(kPassing, "the TLS handshake failed; check that this port speaks HTTPS");
      case CURLE_SSL_CACERT_BADFILE:
        Fail(kLasting, "the CA file holds no certificate in PEM form");
      case CURLE_PEER_FAILED_VERIFICATION:
        Fail(kLasting,
             "its certificate is not trusted or not for this name; give its issuer's certificate as the CA file");
      default:
        Fail(kPassing, "the connection broke, or the answer was not HTTP");
    }
  }

  template <typename Value>
  Value Info(CURLINFO what) const {
    Value value{};
    curl_easy_getinfo(curl_.get(), what, &value);
    return value;
  }

  CurlList HeaderLines(const Outgoing& request) const {
    CurlList lines(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);  // BMCs may not know 100-continue
    for (const auto& [name, value] : request.headers) {
      const std::string line = fmt::format("{}: {}", name, value);
      if (HasControlCharacter(line)) Fail(HttpFailure::kLasting, "a request's header is malformed");
      if (!lines || curl_slist_append(lines.get(), line.c_str()) == nullptr) throw std::bad_alloc();
    }
    return lines;
  }

  HttpResponse SendOnce(const Outgoing& request, HttpClock::time_point deadline) {
    if (!request.target.starts_with('/') || Contains(request.target, " ") || HasControlCharacter(request.target))
      Fail(HttpFailure::kLasting, "a request's path is malformed");
    CURL* curl = curl_.get();
    const CurlList headers = HeaderLines(request);
    Transfer transfer{.max_body_bytes = options_.max_body_bytes, .watch = &request.watch};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - HttpClock::now());
    SetOption(curl, CURLOPT_TIMEOUT_MS, std::max<CurlNumber>(left.count(), 1));  // 0 would mean never
    SetOption(curl, CURLOPT_URL, (origin_ + request.target).c_str());
    SetOption(curl, CURLOPT_HTTPHEADER, headers.get());
    SetOption(curl, CURLOPT_WRITEDATA, &transfer);
    SetOption(curl, CURLOPT_XFERINFODATA, &transfer);
    SetOption(curl, CURLOPT_CUSTOMREQUEST, request.patch != nullptr ? "PATCH" : "GET");
    if (request.patch != nullptr) {
      SetOption(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.patch->size()));
      SetOption(curl, CURLOPT_POSTFIELDS, request.patch->data());
    } else {
      SetOption(curl, CURLOPT_HTTPGET, 1L);
    }
    SetOption(curl, CURLOPT_NOPROGRESS, 0L);
    const SigpipeHeldBack held_back;
    const CURLcode code = curl_easy_perform(curl);
    SetOption(curl, CURLOPT_NOPROGRESS, 1L);  // closing a kept connection must not call back into `transfer`
    if (transfer.failure) std::rethrow_exception(transfer.failure);
    if (transfer.too_large)
      Fail(HttpFailure::kTooLarge, "the answer is larger than " + Count(options_.max_body_bytes, "byte"));
    if (code != CURLE_OK) FailWith(code);
    curl_header* etag = nullptr;
    const bool has_etag = curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK;
    return {static_cast<int>(Info<CurlNumber>(CURLINFO_RESPONSE_CODE)), std::move(transfer.body),
            has_etag ? etag->value : "", std::max(0.0, static_cast<double>(Info<curl_off_t>(CURLINFO_RETRY_AFTER)))};
  }

  std::string origin_;
  HttpOptions options_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{nullptr, curl_easy_cleanup};
};

HttpClient::HttpClient(const Url& server, HttpOptions options) {
  CheckOptions(server, options);
  connection_ = std::make_unique<Connection>(server, std::move(options));
}

HttpClient::~HttpClient() {
  const SigpipeHeldBack held_back;
  connection_.reset();
}

HttpResponse HttpClient::Get(const std::string& target) { return connection_->Send({.target = target}); }

HttpResponse HttpClient::Get(const std::string& target, const Watch& watch) {
  return connection_->Send({.target = target, .watch = watch});
}

HttpResponse HttpClient::Patch(const std::string& target, const std::string& content_type, const std::string& body,
                               const std::string& if_match) {
  Outgoing request{.target = target, .patch = &body, .headers = {{"Content-Type", content_type}}};
  if (!if_match.empty()) request.headers.emplace_back("If-Match", if_match);
  return connection_->Send(std::move(request));
}

}  // namespace gputriage::devices
