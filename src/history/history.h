#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/diagnose.h"
#include "diagnose/silences.h"
#include "history/database.h"
#include "history/silent_hosts.h"

namespace gputriage::history {

// kTry is for a run that will not be committed, so it makes no file.
enum class Access { kRead, kTry, kWrite };

// Opens a history inside a transaction, which Commit ends. To write, it waits for other writers and makes the file if
// need be. An empty path gives a temporary one. Throws InputError for a file that is something else.
Database OpenHistory(const std::string& path, Access access);
void Commit(Database& history);

struct RunOptions {
  std::vector<diagnose::SilenceRule> silences;
  TimeNs now = 0;
  // An answer that lists only waste leaves the other findings to be new in the next that shows them.
  bool follows_only_waste = false;
};

// What a run changed. The findings are counted by their `change`.
struct RunReport {
  std::optional<TimeNs> previous_run;
  std::vector<std::string> unheard_hosts;  // that have an open finding, and sent nothing that could end it
  std::vector<SilentHost> silent_hosts;
};

// Diagnoses the evidence in the light of the history, and adds the result to it. Findings that are still open, or that
// have just ended, join the diagnosis.
diagnose::Diagnosis DiagnoseAndStore(Database& history, diagnose::Evidence& evidence, const RunOptions& options,
                                     RunReport& report);

}  // namespace gputriage::history
