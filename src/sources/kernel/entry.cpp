#include "sources/kernel/entry.h"

#include "base/time_parser.h"
#include "sources/kernel/cursor.h"

namespace gputriage::sources::kernel {
namespace {

constexpr std::string_view kNoBreakSpace = "\u00A0";

// Without the colours of grep and dmesg, and the no-break spaces of web pages.
std::string Plain(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    if (Take(line, "\x1b[")) {
      TakeWhile(line, [](char c) { return IsDigit(c) || c == ';'; });
      line.remove_prefix(std::min<std::size_t>(1, line.size()));
    } else if (Take(line, kNoBreakSpace)) {
      plain += ' ';
    } else {
      plain += line.front();
      line.remove_prefix(1);
    }
  }
  return plain;
}

}  // namespace

Entry EntryParser::Parse(std::string_view line) {
  Entry entry;
  entry.line = line;
  if (Trim(line).starts_with('{')) {
    ParseJournal(entry);
  } else {
    if (Contains(line, "\x1b") || Contains(line, kNoBreakSpace)) line = kept_.emplace_back(Plain(line));
    entry.prefix = TakePrefix(line);
    DecodeMessage(line, entry);
  }
  return entry;
}

std::string_view EntryParser::Keep(io::JsonValue text_or_bytes) {
  if (const auto text = text_or_bytes.String()) return kept_.emplace_back(*text);
  std::string& text = kept_.emplace_back();
  text_or_bytes.ForEachItem([&](io::JsonValue byte) { text += static_cast<char>(byte.Integer().value_or(' ')); });
  return text;
}

void EntryParser::ParseJournal(Entry& entry) {
  const io::JsonValue record = json_.Parse(entry.line);
  if (!record.Exists()) {
    if (!Contains(entry.line, "Xid (") && !Contains(entry.line, "fallen off")) return;
    entry.kind = EntryKind::kDamaged;
    entry.text = "invalid JSON";
    return;
  }
  const auto field = [&](std::string_view name) { return record.Member(name).String().value_or(""); };
  Prefix& prefix = entry.prefix;
  if (const auto time = ParseTime(field("__REALTIME_TIMESTAMP"))) {
    prefix.time = time->ns;
    prefix.dating = Dating::kUtc;
  }
  prefix.host = Keep(record.Member("_HOSTNAME"));
  prefix.boot_id = Keep(record.Member("_BOOT_ID"));
  const std::string_view program = field("SYSLOG_IDENTIFIER");
  prefix.tagged = prefix.dating == Dating::kUtc;
  prefix.other_program = field("_TRANSPORT") != "kernel" && !program.empty() && program != "kernel";
  // __MONOTONIC_TIMESTAMP is on another clock than the one that dmesg prints.
  std::string_view printed_uptime = field("_SOURCE_MONOTONIC_TIMESTAMP");
  if (const auto uptime_us = TakeNumber(printed_uptime, 15)) prefix.uptime = *uptime_us * 1000;
  DecodeMessage(Trim(Keep(record.Member("MESSAGE"))), entry);
}

}  // namespace gputriage::sources::kernel
