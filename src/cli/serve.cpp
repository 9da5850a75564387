#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/text.h"
#include "cli/bmc_flags.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/record_flags.h"
#include "diagnose/silences.h"
#include "io/secret_file.h"
#include "live/serve/routes.h"

namespace gputriage::cli {
namespace {

constexpr double kLeastReadingsInWindow = 10;
constexpr double kShortestWindowS = 15;  // an incident is counted up to 10 s after it began
constexpr double kLongestWindowS = 30 * kSecondsPerDay;

std::atomic<bool> stop_requested = false;

devices::HttpServerOptions ReadServerOptions(const Arguments& arguments) {
  devices::HttpServerOptions server =
      devices::ParseListenAddress(arguments.Text("--listen").value_or("127.0.0.1:9477"));
  if (const auto path = arguments.Text("--token-file")) server.bearer_token = io::ReadTokenFile("--token-file", *path);
  server.certificate_file = arguments.Text("--tls-cert-file").value_or("");
  server.key_file = arguments.Text("--tls-key-file").value_or("");
  const bool wants_tls = arguments.Has("--tls-cert-file") || arguments.Has("--tls-key-file");
  if (wants_tls && (server.certificate_file.empty() || server.key_file.empty()))
    throw UsageError("TLS needs both --tls-cert-file FILE and --tls-key-file FILE.");
  return server;
}

live::AgentOptions ReadAgentOptions(const Arguments& arguments) {
  const live::RecorderOptions sampling = ReadRecorderOptions(arguments);
  live::AgentOptions options{.host = Printable(arguments.Text("--host").value_or("")),
                             .interval_s = sampling.interval_s,
                             .kernel_log = arguments.Text("--kernel-log"),
                             .silence_file = arguments.Text("--silence"),
                             .bmc = sampling.bmc,
                             .on_warning = sampling.on_warning};
  if (options.silence_file) diagnose::ReadSilences(*options.silence_file);  // to refuse a bad one at the start
  options.window_s = arguments.PositiveDurationS("--window").value_or(options.window_s);
  const double shortest_s = std::max(kShortestWindowS, kLeastReadingsInWindow * options.interval_s);
  if (options.window_s < shortest_s || options.window_s > kLongestWindowS)
    throw UsageError("--window must be from 15s to 30d, and at least ten times --interval.");
  return options;
}

int RunServe(const Arguments& arguments) {
  for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, [](int) { stop_requested = true; });
  const devices::HttpServerOptions options = ReadServerOptions(arguments);
  live::Agent agent(ReadAgentOptions(arguments));
  {
    const devices::HttpServer server(options, live::AgentRoutes(agent));
    const bool is_loopback = options.host.starts_with("127.") || options.host == "::1" || options.host == "localhost";
    if (!is_loopback && options.bearer_token.empty())
      PrintNote("warning: Whoever reaches this address can read it. --token-file restricts that.");
    PrintNote("Serving on " + server.Address());
    agent.Start();
    while (!stop_requested) {
      agent.ThrowIfFailed();
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
  }
  std::_Exit(0);  // exit handlers would wait for a thread that is stuck in the driver
}

}  // namespace

Command ServeCommand() {
  return {
      "serve",
      "Watches this node, and serves its metrics, findings and report over HTTP.",
      "",
      {"gputriage serve --bmc local", "gputriage serve --listen 0.0.0.0:9477 --token-file token.txt"},
      {{"Server",
        {{"--listen", takes::Text("HOST:PORT"), "Where to serve. Default: 127.0.0.1:9477."},
         {"--token-file", takes::InputPath(), "Ask for this bearer token, except at /healthz."},
         {"--tls-cert-file", takes::InputPath(), "Serve HTTPS with this PEM certificate chain."},
         {"--tls-key-file", takes::InputPath(), "The certificate's private key."}}},
       {"Watching",
        {{"--interval", takes::Duration(), "Between readings of the GPUs, from 10ms to 1h. Default: 1s."},
         {"--window", takes::Duration(), "How far back the findings look. Default: 1h."},
         {"--kernel-log", takes::InputPath(), "Follow this named pipe, or file through rotation. Default: /dev/kmsg."},
         {"--silence", takes::InputPath(), "A TOML file of known problems, which are then served as info."},
         {"--host", takes::Text("NAME"), "This node's name. Default: its host name."}}},
       BmcFlags()},
      RunServe};
}

}  // namespace gputriage::cli
