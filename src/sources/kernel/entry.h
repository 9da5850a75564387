#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "io/json.h"
#include "sources/kernel/prefix.h"

namespace gputriage::sources::kernel {

enum class EntryKind : std::uint8_t {
  kOrdinary,    // shows only that the host was logging
  kDriverNote,  // any other line of the driver's
  kXid,
  kSwitchXid,
  kOffTheBus,
  kProbeAddress,    // the first of three lines at driver load
  kProbeOffTheBus,  // the third, which has no address
  kIdentity,
  kSerial,  // of the card named just before
  kRestart,
  kRepeatOfLast,
  kSignature,
  kRemark,  // a signature that is no incident
  kDamaged,
};

// One line, understood without looking at any other.
struct Entry {
  Prefix prefix;
  std::string_view line;
  std::string_view address;
  std::string_view text;  // after the code; the UUID or serial; or why the line is damaged
  Event message;          // code, count, flags, cause and recovery action
  std::uint32_t text_hash = 0;
  EntryKind kind = EntryKind::kOrdinary;
  Part part = Part::kGpu;
  bool quoted = false;
  bool boots = false;         // a restart of the kernel, not just of the driver
  bool sums_repeats = false;  // "message repeated N times: [...]"

  bool IsError() const {
    return kind == EntryKind::kXid || kind == EntryKind::kSwitchXid || kind == EntryKind::kOffTheBus ||
           kind == EntryKind::kSignature;
  }
};

// Fills in what `message`, the line after its prefix, says.
void DecodeMessage(std::string_view message, Entry& entry);

// Entries point into their lines and into the parser, until Forget.
class EntryParser {
 public:
  Entry Parse(std::string_view line);
  void Forget() { kept_.clear(); }

 private:
  void ParseJournal(Entry& entry);
  std::string_view Keep(io::JsonValue text_or_bytes);

  io::JsonParser json_;
  std::deque<std::string> kept_;
};

}  // namespace gputriage::sources::kernel
