#pragma once

#include "io/input.h"
#include "stragglers/flight/flight_record.h"

namespace gputriage::sources {

bool IsFlightRecord(std::string_view head, const io::ReadOptions& options);
// Reads JSON or a pickle of plain data. The rank is the number that ends the file's name.
stragglers::FlightRecord ReadFlightRecord(io::Input& input);

}  // namespace gputriage::sources
