#pragma once

#include <string>
#include <vector>

#include "devices/http_client.h"
#include "ingest/input_files.h"

namespace gputriage::ingest {

struct PrometheusSource {
  devices::Url server;
  devices::HttpOptions http;
  std::vector<std::string> matchers;  // each in PromQL, already quoted
  TimeNs since = 0;
  TimeNs until = 0;
  TimeNs step_ns = 0;  // whole seconds
};

// Stands for the server among the input files. Nothing is asked of it until it is read.
InputFile PrometheusInput(PrometheusSource source, const io::ReadOptions& options);
const PrometheusSource& ServerOf(const InputFile& server);

// The parts of its window for which a server that has been read had no readings, as noun phrases, where they are large
// enough that finding nothing proves nothing. None for a file.
std::vector<std::string> EmptyStretches(const InputFile& file);

}  // namespace gputriage::ingest
