#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"

namespace gputriage {

struct GpuThroughput {
  std::string host;  // may be empty
  GpuIdentity gpu;
  double tflops = 0;
};

// What a file says about a run as a whole, rather than about a moment. Where samples give the same figure, they win.
struct RunFacts {
  std::optional<double> duration_s;
  std::optional<double> gpu_count;
  std::optional<double> gpu_energy_kwh;   // of all GPUs
  std::optional<double> host_energy_kwh;  // a tool's estimate for GPUs, CPUs and memory; never a meter's reading
  std::optional<double> co2_kg;
  std::optional<double> idle_gpu_power_w;  // per GPU, before the work began
  std::optional<double> idle_node_power_w;
  // The work done, in all and as rates.
  std::optional<double> flops;
  std::optional<double> samples;
  std::optional<double> tokens;
  std::optional<double> tflops_per_gpu;
  std::optional<double> samples_per_s;
  std::vector<GpuThroughput> gpus;

  std::map<std::string, std::string> labels;  // the user's own: cooling=liquid
  std::map<std::string, std::string> setup;   // what could confound a comparison: cpu, driver, precision
  std::vector<Finding> findings;              // a load test's verdict; an empty host is the file's

  bool Empty() const;
  // Adds what another file of the same run says. Returns the names of the figures on which the two disagree, of which
  // this one's are kept.
  std::vector<std::string> Merge(const RunFacts& other);
};

}  // namespace gputriage
