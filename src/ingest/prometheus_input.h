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

// Whether a server gave less than it was asked for, so that finding nothing proves nothing.
bool HasPartialAnswer(const Provenance& provenance);

}  // namespace gputriage::ingest
