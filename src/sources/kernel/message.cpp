#include <functional>

#include "model/serial_number.h"
#include "sources/kernel/cursor.h"
#include "sources/kernel/entry.h"
#include "sources/kernel/signature_match.h"

namespace gputriage::sources::kernel {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::uint32_t kOffTheBusCode = 79;
// Only the start of a body tells it from others, because a copy may be cut short.
constexpr std::size_t kHashedBytes = 56;

std::string_view TakeAddress(std::string_view& text) {
  Take(text, "PCI:");
  std::string_view address = TakeWhile(
      text, [](char c) { return IsDigit(c) || c == ':' || c == '.' || (ToLower(c) >= 'a' && ToLower(c) <= 'f'); });
  if (address.ends_with(':')) address.remove_suffix(1);
  return address;
}

void DecodeLinkError(std::string_view text, Event& message) {
  while (!text.empty()) {
    const std::string_view word = TakeWord(text);
    if (word == "Fatal") message.flags |= Event::kFatal;
    if (word == "Nonfatal") message.flags |= Event::kNonFatal;
    if (word == "i1") message.flags |= Event::kInjected;
  }
}

void DecodeXidBody(std::string_view text, Event& message) {
  const std::uint32_t code = message.code;
  if ((code == 94 || code == 95) && Contains(text, "RST: Yes")) message.flags |= Event::kNeedsReset;
  if (code >= 144 && code <= 150) DecodeLinkError(text, message);
  if (std::string_view rest = text; code == 154 && TakeThrough(rest, " to 0x")) {
    message.recovery_action = static_cast<std::int8_t>(TakeNumber(rest, 1).value_or(-1));
  }
  if (TakeThrough(text, "previous Xid "))
    message.caused_by = static_cast<std::uint16_t>(TakeNumber(text, 4).value_or(0));
}

// "PCI:0000:01:00 GPU-I:05): 94, TEXT". Without the comma the code itself may have been cut.
bool DecodeCoded(std::string_view text, Entry& entry) {
  entry.address = TakeAddress(text);
  const bool closed = TakeThrough(text, "):");
  TakeBlanks(text);
  const auto code = TakeNumber(text, 6);
  if (!closed || !code || !Take(text, ",")) {
    entry.kind = EntryKind::kDamaged;
    entry.text = "Xid message cut short or garbled";
    return false;
  }
  entry.message.code = static_cast<std::uint32_t>(*code);
  entry.text = Trim(text);
  entry.text_hash = static_cast<std::uint32_t>(std::hash<std::string_view>()(entry.text.substr(0, kHashedBytes)));
  return true;
}

void DecodeSwitchError(std::string_view text, Entry& entry) {
  if (!DecodeCoded(text, entry)) return;
  entry.part = Part::kSwitch;
  text = entry.text;
  const bool is_detail = text.starts_with("Severity ") || text.starts_with("Data {");
  entry.kind = is_detail ? EntryKind::kDriverNote : EntryKind::kSwitchXid;
  if (text.starts_with("Fatal")) entry.message.flags |= Event::kFatal;
  if (text.starts_with("Non-fatal") || text.starts_with("Correctable")) entry.message.flags |= Event::kNonFatal;
}

void MarkOffTheBus(EntryKind kind, Entry& entry) {
  entry.kind = kind;
  entry.message.code = kOffTheBusCode;
  entry.message.flags = Event::kWithoutXid;
  entry.text = "GPU has fallen off the bus.";
}

// What follows "NVRM: ".
void DecodeDriverLine(std::string_view text, Entry& entry) {
  entry.kind = EntryKind::kDriverNote;
  TakeBlanks(text);
  if (Take(text, "Xid (")) {
    if (!DecodeCoded(text, entry)) return;
    entry.kind = EntryKind::kXid;
    DecodeXidBody(entry.text, entry.message);
  } else if (text.starts_with("loading NVIDIA")) {
    entry.kind = EntryKind::kRestart;
  } else if (Take(text, "GPU Board Serial Number:")) {
    entry.text = Trim(text);
    if (!NormalizeSerial(text).empty()) entry.kind = EntryKind::kSerial;
  } else if (text.starts_with("fallen off the bus")) {
    MarkOffTheBus(EntryKind::kProbeOffTheBus, entry);
  } else if (const bool is_probe = Take(text, "The NVIDIA GPU ");
             is_probe || Take(text, "GPU at ") || Take(text, "GPU ")) {
    entry.address = TakeAddress(text);
    if (!Contains(entry.address, ":")) return;
    if (Contains(text, "fallen off the bus")) {
      MarkOffTheBus(EntryKind::kOffTheBus, entry);
    } else if (is_probe) {
      entry.kind = EntryKind::kProbeAddress;
    } else if (Take(text, " GPU-")) {
      constexpr std::size_t kUuidSize = 36;
      entry.text = TakeWhile(text, [](char c) { return IsDigit(c) || IsLetter(c) || c == '-'; });
      if (entry.text.size() == kUuidSize) entry.kind = EntryKind::kIdentity;
    }
  }
}

bool TakeRepeatCount(std::string_view& text, std::string_view opening, Entry& entry) {
  if (!Take(text, opening)) return false;
  entry.message.count = static_cast<std::uint32_t>(std::max<std::int64_t>(1, TakeNumber(text).value_or(1)));
  return true;
}

// A line that another program wrote about the kernel's may carry the kernel's own uptime.
void NoteQuotation(std::string_view before, Entry& entry) {
  entry.quoted = entry.prefix.other_program;
  const std::size_t bracket = before.rfind('[');
  if (bracket == kNone) return;
  std::string_view stamp = before.substr(bracket);
  if (const auto uptime = TakeUptime(stamp)) {
    entry.prefix.uptime = *uptime;
    entry.quoted = entry.quoted || (bracket > 0 && !Contains(before, "kernel: "));
  }
}

}  // namespace

void DecodeMessage(std::string_view message, Entry& entry) {
  if (TakeRepeatCount(message, "last message repeated ", entry)) {
    entry.kind = EntryKind::kRepeatOfLast;
    return;
  }
  if (TakeRepeatCount(message, "message repeated ", entry) && TakeThrough(message, "[")) {
    entry.sums_repeats = true;
    if (message.ends_with(']')) message.remove_suffix(1);
    TakeBlanks(message);
  }
  if (const std::size_t driver = message.find("NVRM: "); driver != kNone) {
    NoteQuotation(message.substr(0, driver), entry);
    DecodeDriverLine(message.substr(driver + 6), entry);
  } else if (const std::size_t sxid = message.find("SXid ("); sxid != kNone) {
    NoteQuotation(message.substr(0, sxid), entry);
    DecodeSwitchError(message.substr(sxid + 6), entry);
  } else if (message.starts_with("Linux version ") && !entry.prefix.other_program) {
    entry.kind = EntryKind::kRestart;
    entry.boots = true;
  }
  if (entry.quoted && !entry.IsError()) {
    entry.kind = EntryKind::kDriverNote;
  } else if (entry.kind == EntryKind::kOrdinary || entry.kind == EntryKind::kDriverNote) {
    MatchSignature(message, entry);
  }
}

}  // namespace gputriage::sources::kernel
