#pragma once

#include "sources/pytorch/trace_event.h"

namespace gputriage::sources {

// Tells from an event's category and name, without parsing it, whether it is wanted. Most events are not.
std::optional<TraceEventKind> WantedKind(std::string_view element);

// Exact to the nanosecond, which a double is not for a time since 1970. Nothing for a negative or absurd time.
std::optional<TimeNs> ParseMicroseconds(std::string_view text);

// Mends two faults that PyTorch has shipped: a key without a value, and control characters inside a string.
std::string RepairEvent(std::string_view element);

}  // namespace gputriage::sources
