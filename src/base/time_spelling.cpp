#include "base/time_spelling.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace gputriage {
namespace {

constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                   "may",       "june",     "july",     "august",
                                                   "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};

struct ZoneAbbreviation {
  std::string_view name;
  int offset_minutes;
};
constexpr auto kZones = std::to_array<ZoneAbbreviation>(
    {{"Z", 0},      {"UTC", 0},    {"GMT", 0},     {"UT", 0},      {"WET", 0},    {"WEST", 60},  {"BST", 60},
     {"CET", 60},   {"CEST", 120}, {"EET", 120},   {"EEST", 180},  {"SAST", 120}, {"MSK", 180},  {"HKT", 480},
     {"SGT", 480},  {"AWST", 480}, {"JST", 540},   {"KST", 540},   {"ACST", 570}, {"ACDT", 630}, {"AEST", 600},
     {"AEDT", 660}, {"NZST", 720}, {"NZDT", 780},  {"EST", -300},  {"EDT", -240}, {"MST", -420}, {"MDT", -360},
     {"PST", -480}, {"PDT", -420}, {"AKST", -540}, {"AKDT", -480}, {"HST", -600}});
// Each of these, or its winter twin, names several zones. The time stays local, for --timezone to settle.
constexpr std::array<std::string_view, 6> kSharedZoneNames{"CST", "CDT", "IST", "IDT", "AST", "ADT"};

int ToInt(std::string_view digits) {
  int value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  std::string_view Rest() const { return rest_; }
  bool At(std::string_view any_of) const { return !rest_.empty() && any_of.find(rest_[0]) != std::string_view::npos; }
  std::string_view PeekDigits() const { return Leading(IsDigit); }
  std::string_view PeekWord() const { return Leading(IsLetter); }
  void Advance(std::size_t bytes) { rest_.remove_prefix(bytes); }

  bool Take(std::string_view any_of) {
    const bool found = At(any_of);
    if (found) Advance(1);
    return found;
  }

  bool TakeText(std::string_view text) {
    const bool found = EqualsIgnoreCase(rest_.substr(0, text.size()), text);
    if (found) Advance(text.size());
    return found;
  }

  // Also passes over the no-break spaces that newer systems put before AM and PM.
  void Skip(std::string_view any_of) {
    while (Take(any_of) || TakeText("\u202F") || TakeText("\u00A0")) {
    }
  }

  bool TakeNumber(std::size_t least_digits, std::size_t most_digits, int& value) {
    const std::string_view digits = PeekDigits();
    if (digits.size() < least_digits || digits.size() > most_digits) return false;
    value = ToInt(digits);
    Advance(digits.size());
    return true;
  }

  // The position, from 1, of the name that the next word spells or abbreviates; 0 for none.
  template <std::size_t kCount>
  int TakeName(const std::array<std::string_view, kCount>& names) {
    const std::string_view word = PeekWord();
    for (std::size_t i = 0; i < kCount && word.size() >= 3; ++i) {
      if (!EqualsIgnoreCase(word, names[i].substr(0, word.size()))) continue;
      Advance(word.size());
      return static_cast<int>(i) + 1;
    }
    return 0;
  }

 private:
  std::string_view Leading(bool (*belongs)(char)) const {
    return {rest_.begin(), std::find_if_not(rest_.begin(), rest_.end(), belongs)};
  }

  std::string_view rest_;
};

bool TakeYear(Cursor& cursor, SpelledTime& time) {
  if (cursor.TakeNumber(4, 4, time.year)) return true;
  if (!cursor.TakeNumber(2, 2, time.year)) return false;
  time.year += time.year < 69 ? 2000 : 1900;  // as POSIX does
  return true;
}

// `date` puts the clock before the year, which is then left at 0.
bool TakeYearUnlessClock(Cursor& cursor, SpelledTime& time) {
  cursor.Skip(" ,./-");
  const std::size_t digits = cursor.PeekDigits().size();
  return (digits <= 2 && cursor.Rest().substr(digits).starts_with(':')) || TakeYear(cursor, time);
}

bool TakeDay(Cursor& cursor, SpelledTime& time) {
  if (!cursor.TakeNumber(1, 2, time.day)) return false;
  for (const std::string_view ordinal : {"st", "nd", "rd", "th"}) {
    if (EqualsIgnoreCase(cursor.PeekWord(), ordinal)) cursor.Advance(2);
  }
  return true;
}

bool TakeYearFirstDate(Cursor& cursor, SpelledTime& time) {
  if (!cursor.TakeNumber(4, 4, time.year) || !cursor.Take("-/. ")) return false;
  time.month = cursor.TakeName(kMonths);
  return (time.month != 0 || cursor.TakeNumber(1, 2, time.month)) && cursor.Take("-/. ") && TakeDay(cursor, time);
}

bool TakeDayFirstOrOpenDate(Cursor& cursor, SpelledTime& time) {
  if (!TakeDay(cursor, time)) return false;
  const std::string_view mark = cursor.Rest().substr(0, 1);
  cursor.Take("-/.");
  cursor.Skip(" ");
  time.month = cursor.TakeName(kMonths);
  if (time.month != 0) return TakeYearUnlessClock(cursor, time);
  if (mark == " " || !cursor.TakeNumber(1, 2, time.month) || !cursor.Take(mark)) return false;
  cursor.Skip(" ");
  using enum SpelledTime::Order;
  time.order = mark == "." ? kDayFirstByCustom : kOpen;
  if (mark == "-" && cursor.PeekDigits().size() == 2) time.order = kOpenWithYear;
  return TakeYear(cursor, time);
}

bool TakeDate(Cursor& cursor, SpelledTime& time) {
  if (cursor.TakeName(kWeekdays) != 0) cursor.Skip(" ,.");
  time.month = cursor.TakeName(kMonths);
  if (time.month != 0) {
    cursor.Skip(" ./-");
    return TakeDay(cursor, time) && TakeYearUnlessClock(cursor, time);
  }
  const std::string_view digits = cursor.PeekDigits();
  if (digits.size() == 4) return TakeYearFirstDate(cursor, time);
  if (digits.size() != 8 && digits.size() != 12 && digits.size() != 14) return TakeDayFirstOrOpenDate(cursor, time);
  time.year = ToInt(digits.substr(0, 4));
  time.month = ToInt(digits.substr(4, 2));
  time.day = ToInt(digits.substr(6, 2));
  cursor.Advance(8);
  return true;
}

bool TakeFraction(Cursor& cursor, SpelledTime& time) {
  Cursor ahead = cursor;
  const bool after_colon = ahead.At(":");  // 12:00:00:123, as some loggers write milliseconds
  if (!ahead.Take(".,:")) return true;
  const std::string_view digits = ahead.PeekDigits();
  if (digits.empty() || (after_colon && digits.size() != 3)) return false;
  for (std::size_t i = 0; i < 9; ++i)
    time.fraction_ns = time.fraction_ns * 10 + (i < digits.size() ? digits[i] - '0' : 0);
  cursor.Advance(1 + digits.size());
  return true;
}

bool TakeMeridiem(Cursor& cursor, SpelledTime& time) {
  cursor.Skip(" ");
  const bool afternoon = cursor.TakeText("pm") || cursor.TakeText("p.m.");
  if (!afternoon && !cursor.TakeText("am") && !cursor.TakeText("a.m.")) return true;
  if (time.hour < 1 || time.hour > 12) return false;
  time.hour = time.hour % 12 + (afternoon ? 12 : 0);
  return true;
}

bool TakeClock(Cursor& cursor, SpelledTime& time) {
  const std::string_view digits = cursor.PeekDigits();
  if (digits.size() == 4 || digits.size() == 6) {
    time.hour = ToInt(digits.substr(0, 2));
    time.minute = ToInt(digits.substr(2, 2));
    time.second = ToInt(digits.substr(4));
    cursor.Advance(digits.size());
    return digits.size() == 4 || TakeFraction(cursor, time);
  }
  if (!cursor.TakeNumber(1, 2, time.hour)) return false;
  const std::string_view mark = cursor.Rest().substr(0, 1);
  if (!cursor.Take(":.-") || !cursor.TakeNumber(2, 2, time.minute)) return false;
  if (cursor.Take(mark) && !(cursor.TakeNumber(2, 2, time.second) && TakeFraction(cursor, time))) return false;
  return TakeMeridiem(cursor, time);
}

std::optional<int> TakeOffset(Cursor& cursor) {
  const int sign = cursor.At("-") ? -1 : 1;
  int hours = 0;
  int minutes = 0;
  if (!cursor.Take("+-")) return std::nullopt;
  if (cursor.TakeNumber(4, 4, hours)) {
    minutes = hours % 100;
    hours /= 100;
  } else if (!cursor.TakeNumber(1, 2, hours) || (cursor.Take(":") && !cursor.TakeNumber(2, 2, minutes))) {
    return std::nullopt;
  }
  if (hours > 14 || minutes > 59) return std::nullopt;
  return sign * (hours * 3600 + minutes * 60);
}

// A number outranks the name beside it, as in "+0800 CST" and "GMT+0100 (Central European Time)".
bool TakeZone(Cursor& cursor, SpelledTime& time) {
  cursor.Skip(" ");
  const std::string_view word = cursor.PeekWord();
  cursor.Advance(word.size());
  const auto* zone =
      std::ranges::find_if(kZones, [&](const auto& known) { return EqualsIgnoreCase(word, known.name); });
  if (zone != kZones.end()) {
    time.offset_s = zone->offset_minutes * 60;
  } else if (!word.empty() && std::ranges::find(kSharedZoneNames, word) == kSharedZoneNames.end()) {
    return false;
  }
  if (!cursor.At("+-")) return true;
  time.offset_s = TakeOffset(cursor);
  cursor.Skip(" ");
  cursor.Advance(cursor.PeekWord().size());
  if (cursor.At("([") && (cursor.Rest().ends_with(')') || cursor.Rest().ends_with(']')))
    cursor.Advance(cursor.Rest().size());
  return time.offset_s.has_value();
}

}  // namespace

std::optional<SpelledTime> ReadSpelledTime(std::string_view text) {
  Cursor cursor(Trim(text));
  SpelledTime time;
  if (!TakeDate(cursor, time)) return std::nullopt;
  if (cursor.Rest().empty()) return time;
  cursor.Skip(" ,Tt_:@-");
  if (cursor.TakeText("at ")) cursor.Skip(" ");
  if (!TakeClock(cursor, time) || !TakeZone(cursor, time)) return std::nullopt;
  if (time.year == 0) {
    cursor.Skip(" ");
    if (!cursor.TakeNumber(4, 4, time.year) || (!time.offset_s && !TakeZone(cursor, time))) return std::nullopt;
  }
  return cursor.Rest().empty() ? std::optional(time) : std::nullopt;
}

std::optional<int> ParseUtcOffset(std::string_view text) {
  Cursor cursor(text);
  if (!cursor.TakeText("UTC")) cursor.TakeText("GMT");
  const auto offset_s = TakeOffset(cursor);
  return cursor.Rest().empty() ? offset_s : std::nullopt;
}

}  // namespace gputriage
