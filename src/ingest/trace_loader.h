#pragma once

#include <vector>

#include "ingest/input_files.h"
#include "stragglers/job_analysis.h"

namespace gputriage::ingest {

struct TraceOptions {
  stragglers::AnalysisOptions analysis;
  std::vector<std::string> comm_kernels;  // more name parts that mark a communication kernel
};

// Sorts traces into jobs, and reads and analyses one job at a time so that only one is in memory. An operation trace is
// a job, and so are the profiler traces, or the flight recorder dumps, of a folder. Worst first.
std::vector<stragglers::JobAnalysis> AnalyseTraces(const std::vector<InputFile>& files, const TraceOptions& options,
                                                   Provenance& provenance);

}  // namespace gputriage::ingest
