#pragma once

#include <string_view>

#include "io/input.h"
#include "model/sample_sink.h"

namespace gputriage::sources {

// One telemetry format. Each is defined in its producer's folder, declared in sources/formats.h and listed in
// ingest/formats.cpp.
struct Format {
  std::string_view name;  // for --input-format and inputs[].format
  // `head` is the first io::kProbeBytes of the text.
  bool (*detect)(std::string_view head, const io::ReadOptions& options);
  // May be called more than once for a file. Counts its records and skipped rows on `input`.
  void (*read)(io::Input& input, SampleSink& sink);
};

}  // namespace gputriage::sources
