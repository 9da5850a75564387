#pragma once

#include <string_view>

#include "cli/command.h"
#include "report/view.h"

namespace gputriage::cli {

// --json, --csv and --html, and --fail-on for a command that makes findings.
FlagGroup OutputFlags(bool has_findings);

// Presents a view as the output flags ask. Construct it before the work, so that a wrong flag fails at once.
class Output {
 public:
  explicit Output(const Arguments& arguments);

  bool WantsPage() const { return page_path_.has_value(); }
  bool WantsCsv() const { return csv_; }
  // Both return the exit status.
  int Present(const report::View& view) const;
  // For a command with --fail-on. `conclusive` is false when the evidence was too stale or partial to pass it. What
  // went unexamined has the same effect, and is added to an answer that does not name it.
  int Present(report::View& view, bool conclusive) const;

 private:
  bool json_;
  bool csv_;
  std::optional<std::string> page_path_;
  std::optional<Severity> fail_on_;
};

// In columns, where standard output is a terminal.
std::optional<std::size_t> TerminalWidth();
// To standard output. Throws SystemError when that fails.
void Print(std::string_view text);
// One line to standard error.
void PrintNote(std::string_view line);
void PrintWarnings(const Provenance& provenance);

}  // namespace gputriage::cli
