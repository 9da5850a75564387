#include "cli/site_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "history/changes.h"
#include "io/environment.h"
#include "views/changes_view.h"

namespace gputriage::cli {
namespace {

// SIGPIPE ends the program only when this is destroyed.
class PostponedBrokenPipe {
 public:
  PostponedBrokenPipe() {
    sigset_t pipe;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, &before_);
  }
  ~PostponedBrokenPipe() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  PostponedBrokenPipe(const PostponedBrokenPipe&) = delete;
  PostponedBrokenPipe& operator=(const PostponedBrokenPipe&) = delete;

  static bool HasCome() {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGPIPE) == 1;
  }

 private:
  sigset_t before_{};
};

}  // namespace

FlagGroup SiteMemoryFlags() {
  return {"From run to run",
          {{"--history", takes::InputPath(), "Keep results in this SQLite file, and say what changed.",
            Use::kReplacesOperands},
           {"--silence", takes::InputPath(), "A TOML file of known problems, which then need no action."}}};
}

SiteMemory::SiteMemory(const Arguments& arguments, bool follows_only_waste)
    : options_{.now = io::WallTime(), .follows_only_waste = follows_only_waste},
      is_all_there_is_(arguments.operands.empty() && !arguments.Has("--prometheus")),
      access_(is_all_there_is_ ? history::Access::kRead : history::Access::kWrite),
      path_(arguments.Text("--history")) {
  if (path_ == "" || path_ == "-") throw UsageError("--history needs the name of a file.");
  for (const std::string flag : {"--job", "--shard"}) {
    if (path_ && arguments.Has(flag))
      throw UsageError(flag + " covers only a part of the ledger, so it cannot go with --history.");
  }
  if (const auto path = arguments.Text("--silence")) options_.silences = diagnose::ReadSilences(*path);
}

void SiteMemory::OnlyConsultHistory() {
  path_ = path_.value_or("");
  if (!is_all_there_is_) access_ = history::Access::kTry;
}

history::Database& SiteMemory::History() {
  if (!history_) history_ = history::OpenHistory(path_.value(), access_);
  return *history_;
}

void SiteMemory::Silence(std::vector<Finding>& findings) const {
  if (options_.silences.empty()) return;
  diagnose::SilenceMemory none;
  ApplySilences(options_.silences, options_.now, none, findings);
  diagnose::PutCostliestFirst(findings);
}

diagnose::Diagnosis SiteMemory::Diagnose(diagnose::Evidence& evidence, const std::vector<std::uint32_t>& only_runs) {
  if (path_) return DiagnoseAndStore(History(), evidence, options_, report_);
  diagnose::Diagnosis diagnosis = diagnose::Diagnose(evidence, only_runs);
  Silence(diagnosis.findings);
  return diagnosis;
}

std::vector<Finding> SiteMemory::OpenFindings() {
  std::vector<Finding> findings = history::OpenFindings(History());
  Silence(findings);
  return findings;
}

void SiteMemory::NoteSilences(const std::vector<Finding>& findings, Provenance& provenance) const {
  for (const diagnose::SilenceRule& rule : options_.silences) {
    const auto is_heard = [&](const Finding& finding) {
      return finding.NeedsAction() && rule.Names(finding, finding.Id());
    };
    if (rule.until && *rule.until <= options_.now && std::ranges::any_of(findings, is_heard))
      provenance.warnings.push_back(
          fmt::format("The silence {} ran out at {}.", Quoted(rule.reason), FormatIsoTime(*rule.until)));
  }
}

void SiteMemory::NoteSilentHosts(Provenance& provenance) const {
  const std::vector<std::string> noted = provenance.unexamined;
  for (const history::SilentHost& host : report_.silent_hosts) {
    const auto covers_it = [&](const diagnose::SilenceRule& rule) {
      return rule.CoversWholeHost(host.name) && (!rule.until || *rule.until > options_.now);
    };
    // The files themselves may have shown it, by readings before --since.
    const auto names_it = [&](const std::string& phrase) {
      return SameHost(phrase.substr(0, phrase.find(" after ")), host.name);
    };
    if (std::ranges::none_of(options_.silences, covers_it) && std::ranges::none_of(noted, names_it))
      provenance.unexamined.push_back(
          fmt::format("{} after {} (no readings)", Printable(host.name), FormatIsoTime(host.since)));
  }
}

void SiteMemory::TellChanges(report::View& view) const {
  if (path_) views::TellChanges(report_, view);
}

int SiteMemory::PresentAndCommit(const Output& output, report::View& view, bool conclusive) {
  if (!history_) return output.Present(view, conclusive);
  // A reader such as `head` has had all that it wanted, so the run counts.
  const PostponedBrokenPipe broken_pipe;
  int status = 0;
  try {
    status = output.Present(view, conclusive);
  } catch (const SystemError&) {
    if (PostponedBrokenPipe::HasCome()) history::Commit(*history_);
    throw;
  }
  history::Commit(*history_);
  return status;
}

}  // namespace gputriage::cli
