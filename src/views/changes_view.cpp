#include "views/changes_view.h"

#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "report/wording.h"
#include "views/loss_summary.h"

namespace gputriage::views {

void TellChanges(const history::RunReport& run, report::View& view) {
  struct Kinds {
    Change change;
    const char* key;
    const char* title;
  };
  constexpr std::size_t kChangesTold = 3;
  std::vector<std::string> counts;
  std::vector<std::string> lines;
  std::vector<report::Pointer> pointers;
  report::Object figures = {{"previous_run", report::TimeOrNull(run.previous_run)}};
  for (const auto& [change, key, title] :
       {Kinds{Change::kNew, "new", "New"}, Kinds{Change::kReturned, "returned", "Back"},
        Kinds{Change::kEnded, "ended", "Ended"}}) {
    std::vector<std::string> ids;
    for (std::size_t i = 0; i < view.findings.size(); ++i) {
      const Finding& finding = view.findings[i];
      if (finding.change != change || finding.severity == Severity::kInfo || finding.IsSilenced()) continue;
      ids.push_back(finding.Id());
      if (ids.size() > kChangesTold || !run.previous_run) continue;
      const std::string how =
          fmt::format("{}{}", title, finding.resolution && change != Change::kEnded ? ", and already over" : "");
      pointers.push_back({i, Caption(finding), how});
      lines.push_back(fmt::format("{}: {}", how, report::WordsOf(finding).message));
    }
    if (!ids.empty()) counts.push_back(fmt::format("{} {}", ids.size(), key));
    figures.push_back({key, ids});
  }
  figures.push_back({"unheard_hosts", run.unheard_hosts});
  view.data.push_back({"changes", std::move(figures)});
  if (!run.previous_run) {
    view.answer.insert(view.answer.begin() + 1, "This is the first run in the history, so every finding is new.");
    if (view.overview) {
      view.overview->changes_in_words = view.answer[1];
      view.overview->changes.clear();
    }
    return;
  }
  const std::string since = FormatIsoTime(*run.previous_run - *run.previous_run % kNsPerSecond);
  std::string in_words = counts.empty() ? fmt::format("No problem has begun or ended since the run of {}.", since)
                                        : fmt::format("Problems since the run of {}: {}.", since, ListSome(counts));
  lines.insert(lines.begin(), in_words);
  if (!run.unheard_hosts.empty()) {
    lines.push_back(fmt::format("Nothing shows whether the earlier problems of {} have ended.",
                                Printable(ListSome(run.unheard_hosts))));
    in_words += " " + lines.back();
  }
  view.answer.insert(view.answer.begin(), lines.begin(), lines.end());
  if (view.overview) {
    view.overview->changes_in_words = std::move(in_words);
    view.overview->changes = std::move(pointers);
  }
}

}  // namespace gputriage::views
