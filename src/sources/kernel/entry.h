#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "sources/kernel/prefix.h"
#include "io/json.h"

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
  kRestart,
  kRepeatOfLast,
  kDamaged,
};

// One line, understood without looking at any other.
struct Entry {
  Prefix prefix;
  std::string_view line;
  std::string_view address;
  std::string_view text;  // after the code; the UUID; or why the line is damaged
  Event message;        // code, count, flags, cause and recovery action
  std::uint32_t text_hash = 0;
  EntryKind kind = EntryKind::kOrdinary;
  bool quoted = false;
  bool sums_repeats = false;  // "message repeated N times: [...]"

  bool IsError() const {
    return kind == EntryKind::kXid || kind == EntryKind::kSwitchXid || kind == EntryKind::kOffTheBus;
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
