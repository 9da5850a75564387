#include "cli/prometheus_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "cli/input_flags.h"
#include "cli/progress.h"
#include "devices/prometheus_client.h"
#include "ingest/prometheus_input.h"
#include "io/environment.h"
#include "io/secret_file.h"

namespace gputriage::cli {
namespace {

constexpr double kDefaultStepS = 30;  // dcgm-exporter's own default interval
constexpr double kTimeoutS = 130;     // just over Prometheus's, whose refusal says more than silence

devices::HttpOptions ReadHttpOptions(const Arguments& arguments) {
  devices::HttpOptions http{.ca_file = arguments.Text("--prometheus-ca-file").value_or(""), .timeout_s = kTimeoutS};
  const auto token_file = arguments.Text("--prometheus-token-file");
  const auto credentials = arguments.Text("--prometheus-credentials-file");
  if (token_file) http.bearer_token = io::ReadTokenFile("--prometheus-token-file", *token_file);
  if (credentials) {
    const auto [user, password] = io::ReadCredentialsFile("--prometheus-credentials-file", *credentials);
    http.user = user;
    http.password = password;
  }
  if (!token_file && !credentials) {
    http.bearer_token = Trim(io::EnvironmentVariable("GPUTRIAGE_PROMETHEUS_TOKEN"));
    http.user = io::EnvironmentVariable("GPUTRIAGE_PROMETHEUS_USER");
    http.password = io::EnvironmentVariable("GPUTRIAGE_PROMETHEUS_PASSWORD");
  }
  if (!http.bearer_token.empty() && !http.user.empty())
    throw UsageError("--prometheus takes a token or a user and password, not both.");
  if (const auto tenant = arguments.Text("--prometheus-tenant"))
    http.headers = {{"X-Scope-OrgID", *tenant}, {"THANOS-TENANT", *tenant}};
  return http;
}

std::string Matcher(std::string_view text) {
  if (const auto matcher = devices::PromqlMatcher(text)) return *matcher;
  throw UsageError(
      fmt::format("--prometheus-label needs NAME=VALUE, or !=, =~ or !~ for the =, not {}.", Quoted(text)));
}

TimeNs ReadStep(const Arguments& arguments) {
  const double step_s = arguments.PositiveDurationS("--prometheus-step").value_or(kDefaultStepS);
  if (step_s != std::floor(step_s) || step_s > kSecondsPerHour)
    throw UsageError("--prometheus-step needs whole seconds, from 1s to 1h.");
  return FromSeconds(step_s);
}

}  // namespace

FlagGroup PrometheusFlags() {
  return {"Prometheus (instead of paths, or beside them)",
          {{"--prometheus", takes::Text("URL"), "Read dcgm-exporter's metrics from this server. Needs --since.",
            Use::kReplacesOperands},
           {"--prometheus-label", takes::Text("NAME=VALUE"), "Only series with this label; also !=, =~ and !~.",
            Use::kRepeatable},
           {"--prometheus-step", takes::Duration(), "The time that each reading covers. Default: 30s."},
           {"--prometheus-token-file", takes::InputPath(), "A bearer token. Default: $GPUTRIAGE_PROMETHEUS_TOKEN."},
           {"--prometheus-credentials-file", takes::InputPath(),
            "A line USER:PASSWORD. Default: $GPUTRIAGE_PROMETHEUS_USER and $GPUTRIAGE_PROMETHEUS_PASSWORD."},
           {"--prometheus-tenant", takes::Text("NAME"), "The tenant, for Mimir or Thanos."},
           {"--prometheus-ca-file", takes::InputPath(), "Trust this certificate instead of the system's."}}};
}

std::optional<ingest::InputFile> ReadPrometheusFlags(const Arguments& arguments, const io::ReadOptions& options) {
  const auto address = arguments.Text("--prometheus");
  if (!address) {
    for (const Flag& flag : PrometheusFlags().flags) {
      if (arguments.Has(flag.name)) throw UsageError(flag.name + " needs --prometheus.");
    }
    return std::nullopt;
  }
  if (!options.window.since) throw UsageError("--prometheus needs --since, such as --since 7d.");
  const TimeNs now = io::WallTime() / kNsPerSecond * kNsPerSecond;
  ingest::PrometheusSource source{.http = ReadHttpOptions(arguments),
                                  .since = std::max<TimeNs>(*options.window.since, 0),
                                  .until = std::min(now, options.window.until.value_or(now)),
                                  .step_ns = ReadStep(arguments),
                                  .on_progress = [](double share) { ShowProgress("Querying", share); }};
  if (source.since >= source.until) throw UsageError("--prometheus needs a --since that lies in the past.");
  for (const std::string& text : arguments.Texts("--prometheus-label")) source.matchers.push_back(Matcher(text));
  try {
    source.server = devices::ParseUrl(*address);
    const devices::HttpClient checked(source.server, source.http);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("--prometheus: {}", error.what()));
  }
  ingest::InputFile server = ingest::PrometheusInput(std::move(source), options);
  server.operand = arguments.operands.size();
  return server;
}

}  // namespace gputriage::cli
