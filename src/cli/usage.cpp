#include <algorithm>

#include "cli/commands.h"
#include "cli/diagnose.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/price_flags.h"
#include "cli/site_memory.h"
#include "diagnose/diagnose.h"
#include "views/stored_usage.h"
#include "views/usage_view.h"

namespace gputriage::cli {
namespace {

int RunUsageCommand(const Arguments& arguments) {
  const Output output(arguments);
  SiteMemory memory(arguments, true);
  const std::optional<views::Grouping> asked = views::GroupingNamed(arguments.Text("--by").value_or(""));
  if (memory.IsAllThereIs()) {
    report::View view = views::StoredUsageView(memory.History(), ReadInputFlags(arguments).read.window,
                                               ReadPriceFlags(arguments), asked, memory.OpenFindings());
    return output.Present(view, false);  // nothing says what is true now
  }
  Arguments inputs = arguments;
  inputs.flags.erase("--by");  // to the fleet's flags, it would name a column of the inventory
  Provenance provenance;
  std::optional<diagnose::Evidence> evidence = ReadEvidence(inputs, false, provenance);
  if (!evidence) return 0;
  evidence->wants_postings = true;
  const diagnose::Diagnosis diagnosis = memory.Diagnose(*evidence);
  WarnOfModelPrices(evidence->prices, diagnosis.books, provenance);
  memory.NoteSilences(diagnosis.findings, provenance);
  memory.NoteSilentHosts(provenance);

  views::UsageGroups sums(asked);
  sums.Add(evidence->records.jobs, diagnosis);
  report::View view = views::UsageView(sums, diagnosis.books, evidence->prices, diagnosis.findings);
  std::ranges::copy_if(diagnosis.checks, std::back_inserter(view.checks),
                       [](const Check& check) { return check.name == "waste"; });
  memory.TellChanges(view);
  view.provenance.Prepend(provenance);
  const auto ran = [](const Check& check) { return check.status != CheckStatus::kNotChecked; };
  const bool conclusive = diagnosis.conclusive && diagnosis.books.is_exact && std::ranges::any_of(view.checks, ran);
  return memory.PresentAndCommit(output, view, !IsStale(arguments, evidence->fleet, view.provenance) && conclusive);
}

}  // namespace

Command UsageCommand() {
  const Flag by{"--by", takes::OneOf({views::kGroupingNames.begin(), views::kGroupingNames.end()}, "WHAT"),
                "By account, user, partition, namespace, job, node, model or day. Default: user, or namespace with "
                "only pods, else node."};
  return {
      "usage",
      "Says where every GPU-hour went and whose it was, and finds waste.",
      "PATH...",
      {"gputriage usage logs/ --html usage.html", "gputriage usage logs/ --by account --price-per-gpu-hour 2.5 --csv"},
      WithEvidenceFlags({OutputFlags(true), {"Groups", {by}}}),
      RunUsageCommand};
}

}  // namespace gputriage::cli
