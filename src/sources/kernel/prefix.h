#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/records.h"

namespace gputriage::sources::kernel {

enum class Dating : std::uint8_t { kNone, kUtc, kLocal, kYearless };

// What stands before the message on a line.
struct Prefix {
  TimeNs time = 0;  // under kYearless, since midnight
  TimeNs uptime = Fingerprint::kNoUptime;
  std::optional<TimeNs> since_last_ns;  // dmesg -H gives most lines only this
  std::string_view host;
  std::string_view boot_id;
  Dating dating = Dating::kNone;
  std::uint8_t month = 0;  // under kYearless, as is the day
  std::uint8_t day = 0;
  bool from_dmesg = false;     // the kernel's own buffer, which has no holes
  bool tagged = false;         // names the program that wrote it
  bool other_program = false;  // and that is not the kernel

  bool HasTime() const { return dating != Dating::kNone || uptime != Fingerprint::kNoUptime; }
};

// Leaves the message in `line`.
Prefix TakePrefix(std::string_view& line);

// "[ 1843.308145]".
std::optional<TimeNs> TakeUptime(std::string_view& text);

}  // namespace gputriage::sources::kernel
