#include "live/serve/routes.h"

#include <mutex>

#include "io/metrics_text.h"
#include "report/render.h"
#include "views/diagnose_view.h"

namespace gputriage::live {
namespace {

using devices::HttpReply;

HttpReply Health(const NodeState& state) {
  if (state.readings.empty())
    return {.status = 503, .body = "No reading of the GPUs for " + FormatDuration(state.sample_age_s) + ".\n"};
  if (!state.analysis) return {.status = 503, .body = "There is no current analysis.\n"};
  return {.body = "ok\n"};
}

// Renders each analysis at most once, however many ask for it.
std::function<HttpReply()> Report(const Agent& agent, bool as_page) {
  struct Rendered {
    std::mutex mutex;
    std::weak_ptr<const NodeAnalysis> from;
    std::string body;
  };
  return [&agent, as_page, rendered = std::make_shared<Rendered>()]() -> HttpReply {
    const std::lock_guard lock(rendered->mutex);
    const std::shared_ptr<const NodeAnalysis> analysis = agent.State().analysis;
    if (!analysis) return {.status = 503, .body = "There is no current analysis. Try again in a few seconds.\n"};
    if (rendered->from.lock() != analysis) {
      report::View view = views::DiagnoseView(analysis->evidence, analysis->diagnosis, as_page);
      view.provenance.Prepend({.warnings = analysis->warnings});
      if (as_page) {  // a tab left open must not pass for the present
        const std::string as_of = "This is as of " + FormatIsoTime(analysis->time - analysis->time % kNsPerSecond) +
                                  ". Reload for a newer report.";
        (view.overview ? view.overview->remarks : view.answer).push_back(as_of);
      }
      rendered->body = as_page ? report::RenderHtml(view) : report::RenderJson(view);
      rendered->from = analysis;
    }
    return {.content_type = as_page ? "text/html; charset=utf-8" : "application/json", .body = rendered->body};
  };
}

}  // namespace

std::vector<devices::HttpRoute> AgentRoutes(const Agent& agent) {
  const auto metrics = [&agent] {
    return HttpReply{.content_type = io::kMetricsContentType, .body = NodeMetrics(agent.State())};
  };
  return {{"/metrics", metrics},
          {.path = "/healthz", .answer = [&agent] { return Health(agent.State()); }, .needs_token = false},
          {"/findings", Report(agent, false)},
          {"/", Report(agent, true)}};
}

}  // namespace gputriage::live
