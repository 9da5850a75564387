#pragma once

// Boost.Math's distributions, kept out of other files because its headers are heavy.

namespace gputriage::stats {

double StudentQuantile(double probability, double degrees);

}  // namespace gputriage::stats
