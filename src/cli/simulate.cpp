#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "base/limits.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "ingest/workload_loader.h"
#include "serving/profile_file.h"
#include "simulation/study_config.h"
#include "views/simulate_view.h"

namespace gputriage::cli {
namespace {

using simulation::Policy;
using simulation::StudyConfig;
using simulation::StudyRequest;

template <typename Enum>
Enum Named(const std::string& flag, const std::string& name, const std::vector<std::string>& names) {
  const Arguments alone{.flags = {{flag, {name}}}};
  return static_cast<Enum>(std::ranges::find(names, alone.Choice(flag, names).value_or("")) - names.begin());
}

void RefuseToOverwriteSettings(const Arguments& arguments) {
  for (const char* flag : {"--config", "--profile"}) {
    std::error_code absent;
    const std::string path = arguments.Text(flag).value_or("");
    if (std::filesystem::equivalent(path, arguments.Text("--html").value_or(""), absent))
      throw UsageError(
          fmt::format("--html {} is an input, and inputs are never changed. Write to another file.", path));
  }
}

StudyConfig ReadSiteAndProfile(const Arguments& arguments) {
  const auto cooling = arguments.Choice("--cooling", {"air", "liquid"});
  const auto profile = arguments.Text("--profile");
  if (const auto path = arguments.Text("--config")) {
    StudyConfig config = simulation::ReadStudyConfig(*path, profile);
    if (cooling && (*cooling == "liquid") != config.request.site.liquid)
      throw UsageError(fmt::format("--cooling {0} disagrees with {1}. Put cooling = \"{0}\" at the top of that file.",
                                   *cooling, *path));
    return config;
  }
  StudyConfig config;
  config.request.site = cooling == "liquid" ? plant::LiquidSite() : plant::AirSite();
  if (profile) config.request.profile = serving::LoadProfile(*profile);
  return config;
}

double TargetS(const Arguments& arguments, const std::string& flag, double fallback_s) {
  const double target_s = arguments.PositiveDurationS(flag).value_or(fallback_s);
  if (target_s < 0.001 || target_s > kSecondsPerHour) throw UsageError(flag + " must lie between 1ms and 1h.");
  return target_s;
}

void ReadStudyFlags(const Arguments& arguments, StudyRequest& request) {
  request.targets = {TargetS(arguments, "--ttft-p99", request.targets.ttft_p99_s),
                     TargetS(arguments, "--tpot-p99", request.targets.tpot_p99_s)};
  for (const std::string& name : arguments.List("--policy"))
    request.policies.push_back(Named<Policy>("--policy", name, simulation::kPolicyNames));
  std::ranges::sort(request.policies);
  request.policies.erase(std::unique(request.policies.begin(), request.policies.end()), request.policies.end());
  if (std::ranges::binary_search(request.policies, Policy::kCurrent) && !request.current)
    throw UsageError(
        "--policy current needs today's fleet: describe it under [current] in the file given to --config.");
  request.servers = arguments.Integer("--servers", 1, kMaxGpus / plant::kGpusPerServer);
  request.scenario = Named<simulation::Scenario>("--scenario", arguments.Text("--scenario").value_or("none"),
                                                 simulation::kScenarioNames);
  request.objective = Named<simulation::Objective>("--objective", arguments.Text("--objective").value_or("energy"),
                                                   simulation::kObjectiveNames);
  request.sensitivity = arguments.Has("--sensitivity");
  request.seed =
      static_cast<std::uint64_t>(arguments.Integer("--seed", 0, std::numeric_limits<std::uint32_t>::max()).value_or(1));
}

int RunSimulate(const Arguments& arguments) {
  const Output output(arguments);
  RefuseToOverwriteSettings(arguments);
  StudyConfig config = ReadSiteAndProfile(arguments);
  StudyRequest& request = config.request;
  ReadStudyFlags(arguments, request);
  const double scale = arguments.Number("--scale", 0.0001, 10000).value_or(1);
  Provenance provenance;
  request.workload =
      ingest::LoadWorkload(FindInputs(arguments, {ingest::InputKind::kRequests}, provenance), provenance);
  request.workload.scale = scale;
  report::View view = views::SimulateView(simulation::RunStudy(request), config);
  view.provenance.Prepend(provenance);
  return output.Present(view);
}

}  // namespace

Command SimulateCommand() {
  FlagGroup traffic{
      "Traffic",
      {{"--scale", "N", "Overlay N copies of a trace, shifted by 0, 1, 2... s, or multiply a rate series."},
       {"--ttft-p99", "DURATION", "The target for the time to the first token. Default: 2s."},
       {"--tpot-p99", "DURATION", "The target for a request's mean time per output token. Default: 100ms."}}};
  FlagGroup site{"Site",
                 {{"--config", "FILE", "A TOML file that describes the site and today's fleet."},
                  {"--profile", "NAME|FILE",
                   "The GPU and model: h100-llama70b (default), a100-llama70b, or a file from calibrate."},
                  {"--cooling", "air|liquid", "The built-in site to use. Default: air."},
                  {"--servers", "N", "The fleet, in 8-GPU servers. Default: the smallest that meets the targets."}}};
  FlagGroup study{"Study",
                  {{"--policy", "A,B", "Run only these: " + Join(simulation::kPolicyNames, ", ") + "."},
                   {"--objective", "NAME", "What the controller minimises: energy (default), carbon or cost."},
                   {"--scenario", "NAME", "A fault during the run: " + Join(simulation::kScenarioNames, ", ") + "."},
                   {"--sensitivity", "", "Also give the range of the saving as the assumed parameters vary."},
                   {"--seed", "N", "Seeds sensor noise, the plant's errors and random arrivals. Default: 1."}}};
  FlagGroup input = InputFlags();
  std::erase_if(input.flags, [](const Flag& flag) { return flag.name == "--host-pattern"; });
  return {"simulate",
          "What joint control of clocks, fleet size and cooling would save on a trace of inference requests.",
          "TRACE...",
          {"gputriage simulate requests.csv --scale 4 --html savings.html",
           "gputriage simulate rates.csv requests.csv --config site.toml --policy autoscale,joint"},
          {std::move(traffic), std::move(site), std::move(study), OutputFlags(false), std::move(input)},
          RunSimulate};
}

}  // namespace gputriage::cli
