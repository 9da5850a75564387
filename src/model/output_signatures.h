#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/finding.h"

namespace gputriage {

// How much a line explains, most first.
enum class Weight : std::uint8_t {
  kDecisive,  // hardware that reports its own failure outranks an earlier exception
  kCause,
  kException,  // of a kind that no other row knows
  kTimeout,
  kDeath,   // of a process, by a signal that does not say why
  kEnding,  // by the scheduler, which may hide a hang
  kEcho,    // of a failure elsewhere
  kExit,    // a launcher's word that a process has ended, which does not say why
};

enum class Retry : std::uint8_t { kHelps, kHelpsElsewhere, kFailsAgain, kMayHelp };

struct OutputSignature {
  std::string_view pattern;  // RE2
  Weight weight;
  Cause cause;
  Retry retry;
  std::string_view name;
  std::string_view advice;
};

// The first row that fits a line wins. The last is for any exception.
std::span<const OutputSignature> OutputSignatures();

}  // namespace gputriage
