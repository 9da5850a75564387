#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/suggestions.h"
#include "ingest/trace_loader.h"
#include "io/number.h"
#include "io/output_file.h"
#include "report/perfetto.h"
#include "views/stragglers_view.h"

namespace gputriage::cli {
namespace {

stragglers::FixRequest ReadFixFlags(const Arguments& arguments) {
  stragglers::FixRequest fix;
  const std::map<std::string_view, std::vector<int>*> numbered = {
      {"rank", &fix.ranks}, {"dp_rank", &fix.dp_ranks}, {"stage", &fix.stages}};
  for (const std::string& text : arguments.Texts("--fix")) {
    const auto fail = [&](const std::string& suggestion = "") {
      throw UsageError(
          fmt::format("--fix needs rank=N, dp_rank=N, stage=N or type=NAME, with commas between several "
                      "values, not {}.{}",
                      Quoted(text), suggestion));
    };
    const auto sides = Split(text, '=');
    if (sides.size() != 2) fail();
    if (sides[0] != "type" && !numbered.contains(sides[0]))
      fail(SuggestChoice(sides[0], {"rank", "dp_rank", "stage", "type"}));
    for (const std::string_view value : Split(sides[1], ',')) {
      if (sides[0] == "type") {
        fix.types.emplace_back(Trim(value));
        continue;
      }
      const std::int64_t number = io::ParseInteger(value).value_or(-1);
      if (number < 0 || number > std::numeric_limits<int>::max()) fail();
      numbered.at(sides[0])->push_back(static_cast<int>(number));
    }
  }
  return fix;
}

int RunStragglers(const Arguments& arguments) {
  const Output output(arguments);
  ingest::TraceOptions options{.analysis = {.fix = ReadFixFlags(arguments)},
                               .comm_kernels = arguments.Texts("--comm-kernel")};
  Provenance provenance;
  const auto files = FindInputs(arguments, {ingest::InputKind::kTrace}, provenance);

  std::optional<io::OutputFile> timeline_file;
  std::optional<report::PerfettoWriter> timeline;
  if (const auto path = arguments.Text("--timeline")) {
    if (*path == "-") throw UsageError("--timeline needs a file's name: the result goes to standard output.");
    timeline_file.emplace(*path);
    timeline.emplace([&](std::string_view text) { timeline_file->Write(text); });
    options.analysis.timeline = [&](const stragglers::TimelineEvent& event) {
      timeline->Add(fmt::format("{}: {}", event.ideal ? "ideal" : "recorded", event.process), event.thread, event.name,
                    event.start_s, event.duration_s);
    };
  }
  const auto jobs = ingest::AnalyseTraces(files, options, provenance);
  if (jobs.empty()) throw InputError("no trace could be used.\n" + Join(provenance.warnings, "\n"));
  if (timeline) {
    if (jobs.size() > 1) throw UsageError(fmt::format("--timeline draws one job, and the paths hold {}.", jobs.size()));
    timeline->Finish();
    timeline_file->Commit();
  }
  report::View view = views::StragglersView(jobs);
  view.provenance.Prepend(provenance);
  return output.Present(
      view, std::ranges::count(jobs, stragglers::Verdict::kInconclusive, &stragglers::JobAnalysis::verdict) == 0);
}

}  // namespace

Command StragglersCommand() {
  FlagGroup analysis{"Analysis",
                     {{"--fix", takes::Text("PART=A,B", {"rank=", "dp_rank=", "stage=", "type="}),
                       "What if these were evened out? PART is rank, dp_rank, stage or type.", Use::kRepeatable},
                      {"--timeline", takes::OutputFile(Product::kTimeline),
                       "Write the recorded and ideal timelines for ui.perfetto.dev."},
                      {"--comm-kernel", takes::Text("TEXT"),
                       "Also take kernels with this in their name as communication.", Use::kRepeatable}}};
  return {"stragglers",
          "What slow workers cost a training job, and why, from profiler traces, flight recorder dumps or operation "
          "traces.",
          "PATH...",
          {"gputriage stragglers traces/ --html job.html",
           "gputriage stragglers traces/ --fix rank=2 --timeline timeline.json"},
          {std::move(analysis), OutputFlags(true), FileFlags()},
          RunStragglers};
}

}  // namespace gputriage::cli
