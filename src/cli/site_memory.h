#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/output.h"
#include "history/history.h"
#include "report/view.h"

namespace gputriage::cli {

FlagGroup SiteMemoryFlags();

// What --history and --silence bring to a run. Construct it before the work, so that a wrong file fails at once.
class SiteMemory {
 public:
  explicit SiteMemory(const Arguments& arguments, bool follows_only_waste = false);

  // There are no logs, so the answer comes from the history alone.
  bool IsAllThereIs() const { return is_all_there_is_; }
  // For a run that is not committed. It goes into a temporary history, unless there is a real one.
  void OnlyConsultHistory();
  history::Database& History();

  diagnose::Diagnosis Diagnose(diagnose::Evidence& evidence, const std::vector<std::uint32_t>& only_runs = {});
  std::vector<Finding> OpenFindings();

  void NoteSilences(const std::vector<Finding>& findings, Provenance& provenance) const;
  void NoteSilentHosts(Provenance& provenance) const;
  void TellChanges(report::View& view) const;
  // Keeps the run once the answer has been shown, so that a run that dies before has kept nothing from being new.
  // Returns the exit status.
  int PresentAndCommit(const Output& output, report::View& view, bool conclusive);

 private:
  void Silence(std::vector<Finding>& findings) const;

  history::RunOptions options_;
  bool is_all_there_is_;
  history::Access access_;
  std::optional<std::string> path_;
  std::optional<history::Database> history_;
  history::RunReport report_;
};

}  // namespace gputriage::cli
