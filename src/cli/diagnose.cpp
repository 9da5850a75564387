#include "cli/diagnose.h"

#include <algorithm>

#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "diagnose/diagnose.h"
#include "ingest/telemetry_loader.h"
#include "views/diagnose_view.h"

namespace gputriage::cli {

int DiagnoseAndPresent(const Arguments& arguments, const std::vector<std::string>& preface) {
  const Output output(arguments);
  Provenance provenance;
  const auto files = FindInputs(arguments, {ingest::InputKind::kTelemetry}, provenance);
  const diagnose::Evidence evidence{.fleet = ingest::LoadFleet(files, provenance)};
  if (evidence.fleet.empty()) ingest::FailNoTelemetry(provenance);

  const diagnose::Diagnosis diagnosis = diagnose::Diagnose(evidence);
  report::View view = views::DiagnoseView(evidence, diagnosis, output.WantsPage());
  view.answer.insert(view.answer.begin(), preface.begin(), preface.end());
  view.provenance.Prepend(provenance);
  const bool conclusive = std::any_of(diagnosis.checks.begin(), diagnosis.checks.end(),
                                      [](const Check& check) { return check.status != CheckStatus::kNotChecked; });
  return output.Present(view, conclusive);
}

Command DiagnoseCommand() {
  return {"diagnose",
          "Finds what is wrong, what it costs and what to do first, from whatever logs it is given.",
          "PATH...",
          {"gputriage diagnose logs/ --html report.html", "gputriage diagnose logs/ --since 1h --fail-on critical"},
          {OutputFlags(true), TelemetryInputFlags()},
          [](const Arguments& arguments) { return DiagnoseAndPresent(arguments, {}); }};
}

}  // namespace gputriage::cli
