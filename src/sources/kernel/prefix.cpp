#include "sources/kernel/prefix.h"

#include <algorithm>
#include <array>

#include "base/time_parser.h"
#include "base/time_spelling.h"
#include "sources/kernel/cursor.h"

namespace gputriage::sources::kernel {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::size_t kDateSize = 10;      // 2025-01-01
constexpr std::size_t kDateTimeSize = 19;  // 2025-01-01T00:58:03

TimeNs TakeFraction(std::string_view& text) {
  if (!Take(text, ".")) return 0;
  TimeNs fraction_ns = 0;
  TimeNs unit_ns = kNsPerSecond;
  for (const char digit : TakeWhile(text, [](char c) { return IsDigit(c); })) {
    unit_ns /= 10;
    fraction_ns += (digit - '0') * unit_ns;
  }
  return fraction_ns;
}

bool SetDate(std::string_view text, Prefix& prefix) {
  const auto time = ParseTime(text);
  if (!time) return false;
  prefix.time = time->ns;
  prefix.dating = time->is_local ? Dating::kLocal : Dating::kUtc;
  return true;
}

// "4,1227,437812449932,-;"
bool TakeKmsg(std::string_view& line, Prefix& prefix) {
  std::string_view rest = line;
  if (!TakeNumber(rest, 4) || !Take(rest, ",") || !TakeNumber(rest, 18) || !Take(rest, ",")) return false;
  const auto uptime_us = TakeNumber(rest, 15);
  if (!uptime_us || !(Take(rest, ",-") || Take(rest, ",c") || Take(rest, ",+")) || !TakeThrough(rest, ";"))
    return false;
  prefix.uptime = *uptime_us * 1000;
  prefix.from_dmesg = true;
  line = rest;
  return true;
}

// "Dec  2 10:43:35", perhaps with a fraction.
bool TakeYearless(std::string_view& line, Prefix& prefix) {
  constexpr std::array<std::string_view, 12> kMonths{"Jan ", "Feb ", "Mar ", "Apr ", "May ", "Jun ",
                                                     "Jul ", "Aug ", "Sep ", "Oct ", "Nov ", "Dec "};
  std::int64_t month = std::ranges::find(kMonths, line.substr(0, 4)) - kMonths.begin() + 1;
  std::string_view rest = line.substr(month > 12 ? 0 : 4);
  if (month > 12) month = TakeNumber(rest, 2).value_or(0);  // as journalctl writes it in Chinese and Japanese
  if (month < 1 || month > 12 || (IsDigit(line[0]) && !Take(rest, "\u6708"))) return false;
  TakeBlanks(rest);
  const std::int64_t day = TakeNumber(rest, 2).value_or(0);
  const auto field = [&](std::string_view before) {
    return Take(rest, before) ? TakeNumber(rest, 2).value_or(99) : 99;
  };
  const std::int64_t hour = field(" ");
  const std::int64_t minute = field(":");
  const std::int64_t second = field(":");
  if (day < 1 || day > 31 || hour > 23 || minute > 59 || second > 60) return false;
  prefix.time = (hour * 3600 + minute * 60 + second) * kNsPerSecond + TakeFraction(rest);
  prefix.month = static_cast<std::uint8_t>(month);
  prefix.day = static_cast<std::uint8_t>(day);
  prefix.dating = Dating::kYearless;
  line = rest;
  return true;
}

// ISO 8601, with a T or a blank, or epoch seconds with a fraction.
bool TakeNumericDate(std::string_view& line, Prefix& prefix) {
  if (line.size() < kDateTimeSize || !IsDigit(line[0])) return false;
  const bool is_iso = line[4] == '-' && line[13] == ':';
  if (!is_iso && line[kDateSize] != '.') return false;
  const std::string_view stamp = line.substr(0, line.find(' ', kDateSize + 1));
  if (!SetDate(stamp, prefix)) return false;
  prefix.from_dmesg = stamp.size() > kDateTimeSize && stamp[kDateTimeSize] == ',' && prefix.dating == Dating::kUtc;
  line.remove_prefix(stamp.size());
  return true;
}

// Abbreviations other than these two are ambiguous, so such a time stays local.
void TakeZone(std::string_view& line, Prefix& prefix) {
  TakeBlanks(line);
  const std::string_view zone = TakeWord(line);
  if (const auto offset_s = zone == "UTC" || zone == "GMT" ? 0 : ParseUtcOffset(zone)) {
    prefix.time -= *offset_s * kNsPerSecond;
    prefix.dating = Dating::kUtc;
  }
}

// " CET gpu01 kernel:", where the zone would pass for the host.
bool StartsWithZone(std::string_view text) {
  TakeBlanks(text);
  const std::string_view word = TakeWord(text);
  const bool in_capitals = !word.empty() && std::ranges::all_of(word, [](char c) { return c >= 'A' && c <= 'Z'; });
  if (word == "UTC" || word == "GMT" || word.starts_with('+') || (word.starts_with('-') && word.size() > 1))
    return true;
  return in_capitals && !TakeWord(text).ends_with(':') && TakeWord(text).ends_with(':');
}

// "Tue 2024-12-31 23:58:03 UTC".
bool TakeFullDate(std::string_view& line, Prefix& prefix) {
  if (line.size() < 4 || !IsLetter(line[0]) || line[3] != ' ') return false;
  std::string_view rest = line.substr(4);
  if (!TakeNumericDate(rest, prefix)) return false;
  TakeZone(rest, prefix);
  line = rest;
  return true;
}

// dmesg -H's "[Jan21 09:14]" and "[  +0.000844]".
bool TakeHumanStamp(std::string_view& line, Prefix& prefix) {
  constexpr std::size_t kStampSize = 13;
  if (line.size() < kStampSize || line[kStampSize - 1] != ']') return false;
  std::string_view inside = Trim(line.substr(1, kStampSize - 2));
  if (Take(inside, "+")) {
    const TimeNs whole_ns = TakeNumber(inside).value_or(0) * kNsPerSecond;
    prefix.since_last_ns = whole_ns + TakeFraction(inside);
  } else {
    if (inside.size() < 4 || !IsLetter(inside[0])) return false;
    const std::string date = std::string(inside.substr(0, 3)) + " " + std::string(inside.substr(3)) + ":00";
    if (std::string_view rest = date; !TakeYearless(rest, prefix)) return false;
  }
  line.remove_prefix(kStampSize);
  return true;
}

bool TakeBracketed(std::string_view& line, Prefix& prefix) {
  if (!line.starts_with('[')) return false;
  if (const auto uptime = TakeUptime(line)) {
    prefix.uptime = *uptime;
  } else if (!TakeHumanStamp(line, prefix)) {
    const std::size_t end = line.find(']');
    if (end == kNone || end <= kDateTimeSize || !IsLetter(line[1]) || !SetDate(line.substr(1, end - 1), prefix))
      return false;
    line.remove_prefix(end + 1);
  }
  prefix.from_dmesg = true;
  return true;
}

bool IsHostName(std::string_view word) {
  constexpr std::array<std::string_view, 7> kLevels{"INFO", "WARN", "WARNING", "ERROR", "DEBUG", "FATAL", "-"};
  const auto belongs = [](char c) { return IsLetter(c) || IsDigit(c) || c == '-' || c == '.' || c == '_' || c == ':'; };
  return !word.empty() && word.back() != ':' && std::ranges::all_of(word, belongs) &&
         std::ranges::find(kLevels, word) == kLevels.end();
}

void SetTag(std::string_view tag, Prefix& prefix) {
  prefix.tagged = true;
  // The journal files what is written to /dev/kmsg under "unknown".
  prefix.other_program = !tag.starts_with("kernel") && !tag.starts_with("unknown");
}

void TakeTag(std::string_view& line, Prefix& prefix) {
  std::string_view rest = line;
  const std::string_view word = TakeWord(rest);
  if (!word.ends_with(':') || word == "NVRM:" || word.starts_with("nvidia-nvswitch")) return;
  SetTag(word, prefix);
  line = rest;
}

void TakeHostAndTag(std::string_view& line, Prefix& prefix) {
  std::string_view rest = line;
  const std::string_view word = TakeWord(rest);
  if (IsHostName(word) && !line.starts_with("last message")) {
    prefix.host = word;
    line = rest;
  }
  TakeTag(line, prefix);
}

// "host kernel - - - ", where the last field may be structured data.
void TakeRfc5424Fields(std::string_view& line, Prefix& prefix) {
  if (const std::string_view host = TakeWord(line); IsHostName(host)) prefix.host = host;
  SetTag(TakeWord(line), prefix);
  TakeWord(line);
  TakeWord(line);
  if (!Take(line, "- ")) TakeThrough(line, "] ");
  TakeBlanks(line);
  Take(line, "\uFEFF");
}

// "<4>" and dmesg's "kern  :warn  : ".
void TakePriority(std::string_view& line) {
  constexpr std::size_t kDecodedSize = 15;
  if (line.size() > kDecodedSize && line[6] == ':' && line[13] == ':' && line[14] == ' ' && IsLetter(line[7])) {
    line.remove_prefix(kDecodedSize);
  }
  std::string_view rest = line;
  if (Take(rest, "<") && TakeNumber(rest, 3) && Take(rest, ">")) line = rest;
}

bool TakeStamped(std::string_view& line, Prefix& prefix) {
  std::string_view rest = line;
  TakePriority(rest);
  const bool is_rfc5424 = rest.size() < line.size() && Take(rest, "1 ");
  if (TakeNumericDate(rest, prefix)) {
    if (prefix.dating == Dating::kLocal && StartsWithZone(rest)) TakeZone(rest, prefix);
  } else if (!TakeBracketed(rest, prefix) && !TakeYearless(rest, prefix) && !TakeKmsg(rest, prefix) &&
             !TakeFullDate(rest, prefix)) {
    return false;
  }
  line = rest;
  TakeBlanks(line);
  // journalctl's short-monotonic has a host after dmesg's stamp.
  const auto names_host = [](std::string_view text) {
    return IsHostName(TakeWord(text)) && text.starts_with("kernel: ");
  };
  if (is_rfc5424) {
    TakeRfc5424Fields(line, prefix);
  } else if (!prefix.from_dmesg || names_host(line)) {
    TakeHostAndTag(line, prefix);
  }
  return true;
}

// pdsh and clush put "HOST: " before each line, and grep puts "FILE:" or "FILE:LINE:".
void TakeLabelled(std::string_view& line, Prefix& prefix) {
  std::string_view rest = line;
  const std::string_view label = TakeWhile(rest, [](char c) { return c != ':' && !IsBlank(c); });
  if (label == "NVRM" || label.starts_with("nvidia") || !Take(rest, ":")) return;
  const bool names_host = Take(rest, " ");
  if (std::string_view after = rest; !names_host && TakeNumber(after) && Take(after, ":")) rest = after;
  const bool stamped = TakeStamped(rest, prefix);
  if (label == "kernel") {
    SetTag(label, prefix);
  } else if (!stamped && !rest.starts_with("NVRM: ")) {
    return;
  } else if (names_host && prefix.host.empty() && IsHostName(label)) {
    prefix.host = label;
  }
  line = rest;
}

}  // namespace

std::optional<TimeNs> TakeUptime(std::string_view& text) {
  std::string_view rest = text;
  if (!Take(rest, "[")) return std::nullopt;
  TakeBlanks(rest);
  const auto whole_s = TakeNumber(rest);
  if (!whole_s || !rest.starts_with('.')) return std::nullopt;
  const TimeNs uptime = *whole_s * kNsPerSecond + TakeFraction(rest);
  if (!Take(rest, "]")) return std::nullopt;
  text = rest;
  return uptime;
}

Prefix TakePrefix(std::string_view& line) {
  Prefix prefix;
  Take(line, "\uFEFF");
  line = Trim(line);
  while (Take(line, ">")) TakeBlanks(line);  // quoted in a mail
  if (!TakeStamped(line, prefix)) TakeLabelled(line, prefix);
  if (!prefix.other_program) prefix.uptime = TakeUptime(line).value_or(prefix.uptime);
  TakeBlanks(line);
  if (line.starts_with("[ ") || line.starts_with("[T") || line.starts_with("[C")) {  // the thread or processor
    TakeThrough(line, "] ");
  }
  return prefix;
}

}  // namespace gputriage::sources::kernel
