#include "cli/output.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "cli/overwriting.h"
#include "cli/progress.h"
#include "io/environment.h"
#include "io/output_file.h"
#include "report/render.h"
#include "report/wording.h"

namespace gputriage::cli {
namespace {

report::TerminalStyle StyleOfStandardOutput() {
  report::TerminalStyle style;
  if (isatty(STDOUT_FILENO) == 0) return style;
  style.colour = io::EnvironmentVariable("NO_COLOR").empty() && io::EnvironmentVariable("TERM") != "dumb";
  style.width = TerminalWidth().value_or(style.width);
  return style;
}

// In the headline itself, which is all that some people read.
void QualifyAnswer(report::View& view) {
  if (const std::string sentence = report::UnexaminedSentence(view); !sentence.empty())
    view.answer.insert(view.answer.begin() + (view.answer.empty() ? 0 : 1), sentence);
}

}  // namespace

FlagGroup OutputFlags(bool has_findings) {
  FlagGroup group{"Output",
                  {{"--json", takes::Nothing(), "Print one JSON object instead of text."},
                   {"--csv", takes::Nothing(), "Print the main table as CSV instead of text."},
                   {"--html", takes::OutputFile(Product::kPage), "Also write a self-contained page with charts."}}};
  if (has_findings) {
    group.flags.push_back({"--fail-on", takes::OneOf({"warning", "critical"}),
                           "Exit with status 1 on a finding this bad, or 4 if there is too little evidence to tell."});
  }
  return group;
}

Output::Output(const Arguments& arguments)
    : json_(arguments.Has("--json")), csv_(arguments.Has("--csv")), page_path_(arguments.Text("--html")) {
  if (json_ && csv_) throw UsageError("--json and --csv both write to standard output. Choose one.");
  if (page_path_ == "-" && (json_ || csv_)) throw UsageError("--html - takes standard output. Give it a file's name.");
  if (const auto level = arguments.Text("--fail-on")) {
    fail_on_ = *level == "warning" ? Severity::kWarning : Severity::kCritical;
  }
}

int Output::Present(const report::View& view) const {
  PrintWarnings(view.provenance);
  if (page_path_) {
    RefuseOtherContent("--html", *page_path_, Product::kPage);
    io::WriteWholeFile(*page_path_, report::RenderHtml(view));
  }
  if (page_path_ != "-") {
    Print(json_  ? report::RenderJson(view)
          : csv_ ? report::RenderCsv(view.csv)
                 : report::RenderText(view, StyleOfStandardOutput()));
    if (page_path_ && !json_ && !csv_) Print(fmt::format("\nThe report with charts is {}\n", Printable(*page_path_)));
  }
  return static_cast<int>(ExitStatus::kDone);
}

int Output::Present(report::View& view, bool conclusive) const {
  QualifyAnswer(view);
  Present(view);
  if (!fail_on_) return static_cast<int>(ExitStatus::kDone);
  if (!view.provenance.unexamined.empty()) conclusive = false;
  const bool failed = std::any_of(view.findings.begin(), view.findings.end(), [&](const Finding& finding) {
    return finding.NeedsAction() && finding.severity >= *fail_on_;
  });
  return static_cast<int>(failed ? ExitStatus::kCheckFailed : conclusive ? ExitStatus::kDone : ExitStatus::kCannotTell);
}

std::optional<std::size_t> TerminalWidth() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return std::clamp<std::size_t>(size.ws_col, 40, 120);
}

void Print(std::string_view text) {
  EndProgress();
  io::WriteWholeFile("-", text);
}

void PrintNote(std::string_view line) {
  EndProgress();
  std::fputs(("gputriage: " + Printable(line) + "\n").c_str(), stderr);
}

void PrintWarnings(const Provenance& provenance) {
  EndProgress();
  for (const std::string& warning : provenance.warnings) PrintNote("warning: " + warning);
}

}  // namespace gputriage::cli
