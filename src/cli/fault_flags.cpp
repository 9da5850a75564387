#include "cli/fault_flags.h"

#include "base/limits.h"
#include "cli/input_flags.h"

namespace gputriage::cli {

FlagGroup FleetFlags() {
  return {"Fleet",
          {{"--fleet-gpus", takes::Integer(), "GPUs in the fleet, for rates per GPU, if no inventory is given."},
           {"--fleet-nodes", takes::Integer(), "Nodes in the fleet."},
           {"--year", takes::Integer("YEAR"), "The year of a log that gives none. Default: from the file's date."},
           {"--checkpoint-interval", takes::Duration(), "A killed job then loses half of this, not its whole run."}}};
}

FaultOptions ReadFaultFlags(const Arguments& arguments) {
  FaultOptions options{.fleet_gpus = arguments.Integer("--fleet-gpus", 1, kMaxGpus),
                       .fleet_nodes = arguments.Integer("--fleet-nodes", 1, kMaxGpus),
                       .gpu_memory_gb = arguments.Number("--gpu-memory-gb", 1, 10000),
                       .window = ReadInputFlags(arguments).read.window,
                       .planned_pattern = arguments.Text("--planned-pattern").value_or(""),
                       .checkpoint_interval_s = arguments.PositiveDurationS("--checkpoint-interval")};
  options.coalesce_s = arguments.DurationS("--coalesce").value_or(options.coalesce_s);
  options.group_by = arguments.List("--by");
  return options;
}

std::optional<int> ReadYearFlag(const Arguments& arguments) { return arguments.Integer("--year", 1970, 2100); }

}  // namespace gputriage::cli
