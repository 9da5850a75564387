#pragma once

#include "io/input.h"
#include "model/sample_sink.h"

namespace gputriage::sources {

// Reads a table with a row for each GPU and time, or for each time. Blocks are parsed on every core and reach the
// sink in file order, so the result does not depend on the number of threads.
void ReadTelemetryCsv(io::Input& input, SampleSink& sink);

}  // namespace gputriage::sources
