#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/finding.h"

namespace gputriage {

// Events with a code from here on are the rows of Signatures(). No Xid or SXid has so many digits.
inline constexpr std::uint32_t kFirstSignatureCode = 1'000'000;

enum class Gravity : std::uint8_t {
  kProgram,   // the job's own doing
  kRemark,    // worth showing, and no incident
  kRecovery,  // ends the part's incident
  kWarning,   // it may have killed a job
  kCritical,  // the part is unusable until someone acts
  kLasting,   // the same, and a restart does not mend it
};

// A line of the kernel or of a daemon, other than an Xid.
struct Signature {
  std::string_view mark;     // four rare bytes of the line, by which a large log is searched
  std::string_view pattern;  // RE2
  Part part;
  Gravity gravity;
  std::string_view label;  // stands where an Xid's code would
  std::string_view name;
  Remedy remedy = Remedy::kNothingNow;
};

// The first row that fits a line wins.
std::span<const Signature> Signatures();

// Null for an Xid or an SXid.
inline const Signature* SignatureOf(std::uint32_t code) {
  return code >= kFirstSignatureCode && code - kFirstSignatureCode < Signatures().size()
             ? &Signatures()[code - kFirstSignatureCode]
             : nullptr;
}

}  // namespace gputriage
