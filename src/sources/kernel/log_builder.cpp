#include "sources/kernel/log_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "sources/kernel/needles.h"

namespace gputriage::sources::kernel {
namespace {

constexpr std::size_t kTextsPerCode = 4;
constexpr std::size_t kMostTextBytes = 1024;  // the kernel's own limit
// Lines from different processors and programs come slightly out of order.
constexpr TimeNs kUptimeDisorder = 2 * kNsPerSecond;
constexpr TimeNs kDateDisorder = 5 * kNsPerSecond;
constexpr TimeNs kLongestUptime = TimeNs{1} << 61;  // keeps sums from overflowing

// The kind of the last line in `text` that `host` wrote.
std::optional<EntryKind> LastKind(std::string_view text, std::string_view host, EntryParser& parser) {
  while (!text.empty()) {
    text.remove_suffix(1);
    const std::size_t start = text.rfind('\n') + 1;
    const Entry entry = parser.Parse(text.substr(start));
    if (entry.prefix.host == host) return entry.IsError() ? EntryKind::kXid : entry.kind;
    text = text.substr(0, start);
  }
  return std::nullopt;
}

std::string_view TextBefore(const Entry& entry, const ScannedBlock& block) {
  return block.text.substr(0, static_cast<std::size_t>(entry.line.data() - block.text.data()));
}

}  // namespace

LogBuilder::LogBuilder(io::Input& input, const KernelLogContext& context, StrayRuns strays)
    : input_(input),
      context_(context),
      calendar_(input.Options().zone.value_or(TimeZone()), context.year, context.file_time),
      strays_(std::move(strays)) {}

void LogBuilder::Add(const ScannedBlock& block) {
  for (const Entry& entry : block.entries) {
    if (entry.prefix.since_last_ns) {
      Entry dated = entry;
      last_human_stamp_.time += *entry.prefix.since_last_ns;
      dated.prefix = last_human_stamp_;
      AddEntry(dated, block);
    } else {
      if (const Prefix& own = entry.prefix; own.from_dmesg && own.dating == Dating::kYearless)
        last_human_stamp_ = {
            .time = own.time, .dating = own.dating, .month = own.month, .day = own.day, .from_dmesg = true};
      AddEntry(entry, block);
    }
  }
  lines_ += block.lines;
  sampled_ = sampled_ || block.sampled;
}

void LogBuilder::AddEntry(const Entry& entry, const ScannedBlock& block) {
  using enum EntryKind;
  if (entry.kind == kDamaged) {
    NoteDamage(entry.text, entry, block);
    return;
  }
  paste_watch_.Add(entry);
  // Without a tag, the word after the date need not be a host; without a time, the line continues another.
  const bool shows_host = entry.prefix.HasTime() && (entry.prefix.tagged || entry.prefix.from_dmesg);
  if ((entry.kind == kOrdinary || entry.kind == kDriverNote) && !shows_host) return;
  Host& host = HostOf(entry);
  const Moment moment = Date(host, entry);
  host.has_kernel_lines = host.has_kernel_lines || !entry.prefix.other_program || entry.quoted;
  if (entry.kind == kRemark) AddRemark(host, entry, moment);
  if (entry.kind == kRestart) host.restarts.emplace_back(moment.clock, moment.time);
  if (entry.boots && moment.clock == LogClock::kUtc) host.boots.push_back(moment.time);
  if (entry.kind == kSerial && host.named != nullptr) {
    NameCard(host, *std::exchange(host.named, nullptr), entry);
  }
  if (entry.kind == kRepeatOfLast) AddRepeat(host, entry, moment, block);
  if (entry.kind == kProbeOffTheBus && host.probed != nullptr) {
    AddError(host, *std::exchange(host.probed, nullptr), entry, host.probed_at);
  } else if (entry.kind == kProbeOffTheBus) {
    NoteDamage("fallen off the bus, without the line that names the GPU", entry, block);
  }
  if (!entry.IsError() && entry.kind != kIdentity && entry.kind != kProbeAddress) return;

  const bool is_unplaced = entry.kind == kSignature && (entry.address.empty() || entry.part != Part::kGpu);
  Address* address = is_unplaced ? PartOf(host, entry) : AddressOf(host, entry.address);
  if (address == nullptr) {
    NoteDamage("unreadable PCI address", entry, block);
  } else if (entry.kind == kProbeAddress) {
    host.probed = address;
    host.probed_at = moment;
    last_probed_ = &host;
  } else if (entry.IsError()) {
    AddError(host, *address, entry, moment);
  } else {
    host.cards.push_back({{moment.clock, moment.time}, {}});
    host.named = address;
    NameCard(host, *address, entry);
  }
}

void LogBuilder::AddRemark(Host& host, const Entry& entry, Moment moment) const {
  const bool is_dated = moment.clock == LogClock::kUtc;
  if (is_dated && !input_.Options().window.Contains(moment.time)) return;
  Remark& remark = host.remarks[entry.message.code];
  if (remark.lines == 0) remark.text = Printable(entry.text.substr(0, kMostTextBytes));
  remark.lines += entry.message.count;
  const Interval now{moment.time, moment.time};
  if (is_dated) remark.when = remark.when.value_or(now).Spanning(now);
}

LogBuilder::Address* LogBuilder::PartOf(Host& host, const Entry& entry) {
  const std::string pci = NormalizePci(entry.address);
  Address& address = host.addresses[fmt::format("{}/{}", static_cast<int>(entry.part), pci)];
  address.card.pci = pci;
  return &address;
}

void LogBuilder::NameCard(Host& host, Address& address, const Entry& entry) {
  GpuIdentity card = address.card;
  if (entry.kind == EntryKind::kSerial) {
    card.serial = entry.text;
  } else {
    card.uuid = NormalizeUuid(entry.text);
    if (card.uuid.empty() || card.uuid != address.card.uuid) card.serial.clear();
  }
  host.cards.back().card = card;
  if (card.uuid != address.card.uuid || card.serial != address.card.serial) address = {.card = std::move(card)};
}

LogBuilder::Host& LogBuilder::HostOf(const Entry& entry) {
  const bool unnamed = entry.prefix.host.empty();
  if (unnamed && entry.kind == EntryKind::kProbeOffTheBus && last_probed_ != nullptr) return *last_probed_;
  const std::string_view name = unnamed ? context_.fallback_host : entry.prefix.host;
  if (const auto found = hosts_.find(name); found != hosts_.end()) return found->second;
  Host& host = hosts_[std::string(name)];
  host.name = Printable(name);
  if (const auto strays = strays_.find(name); strays != strays_.end()) host.strays = std::move(strays->second);
  return host;
}

LogBuilder::Address* LogBuilder::AddressOf(Host& host, std::string_view spelling) {
  constexpr std::size_t kRememberedSpellings = 64;
  for (const auto& [known, address] : host.spellings) {
    if (known == spelling) return address;
  }
  const std::string pci = NormalizePci(spelling);
  if (pci.empty()) return nullptr;
  Address& address = host.addresses[pci];
  address.card.pci = pci;
  if (host.spellings.size() < kRememberedSpellings) host.spellings.emplace_back(spelling, &address);
  return &address;
}

bool LogBuilder::Rebooted(Host& host, const Entry& entry) {
  const Prefix& prefix = entry.prefix;
  bool rebooted = false;
  if (!prefix.boot_id.empty() && prefix.boot_id != host.boot_id) {
    rebooted = !host.boot_id.empty();
    host.boot_id = prefix.boot_id;
  }
  if (prefix.uptime == Fingerprint::kNoUptime || entry.quoted) return rebooted;
  const TimeNs last = std::exchange(host.last_uptime, prefix.uptime);
  const bool fell = prefix.uptime < last - kUptimeDisorder;
  if (prefix.dating == Dating::kNone && last != Fingerprint::kNoUptime) {
    if (fell) host.before_fall = {last, host.earlier_boots_ns, host.undated_ns, host.restarts.size()};
    if (fell) host.earlier_boots_ns = std::min(host.earlier_boots_ns + last, kLongestUptime);
    if (!fell) host.undated_ns = std::min(host.undated_ns + prefix.uptime - last, kLongestUptime);
    // The same microsecond again: this is "dmesg >> file" once more, and the host never restarted.
    if (host.before_fall && host.before_fall->uptime == prefix.uptime) {
      host.earlier_boots_ns = host.before_fall->earlier_boots_ns;
      host.undated_ns = host.before_fall->undated_ns;
      host.restarts.resize(host.before_fall->restarts);
      host.before_fall.reset();
    }
  }
  return prefix.boot_id.empty() ? fell : rebooted;
}

StrayRuns LogBuilder::FindStrays() const {
  RunsByHost runs;
  for (const auto& [name, host] : hosts_) runs[name] = host.runs;
  return FindStrayRuns(runs, context_.file_time);
}

LogBuilder::Moment LogBuilder::Date(Host& host, const Entry& entry) {
  if (entry.prefix.dating == Dating::kNone) return Advance(host, entry, nullptr);
  ExtendRuns(host.runs, entry);
  const auto stray = host.strays.find(host.runs.size() - 1);
  if (stray == host.strays.end()) return Advance(host, entry, nullptr);
  if (stray_lines_++ == 0) first_stray_line_ = entry.line;
  Entry redated = entry;
  if (!stray->second.neighbour) redated.prefix.dating = Dating::kNone;
  Moment moment = Advance(host, redated, &stray->second);
  moment.misdated = true;
  return moment;
}

LogBuilder::Moment LogBuilder::Advance(Host& host, const Entry& entry, const Redating* stray) {
  const Prefix& prefix = entry.prefix;
  const bool rebooted = Rebooted(host, entry);
  if (prefix.dating == Dating::kNone) {
    host.has_undated_lines = host.has_undated_lines || entry.kind != EntryKind::kProbeOffTheBus;
    if (!prefix.HasTime()) return {};
    const Interval now{prefix.uptime, prefix.uptime};
    host.undated_uptime = rebooted ? now : host.undated_uptime.value_or(now).Spanning(now);
    if (rebooted) {
      host.restarts.emplace_back(LogClock::kUptime, host.earlier_boots_ns + prefix.uptime);
      ++host.pass;
    }
    return {LogClock::kUptime, host.earlier_boots_ns + prefix.uptime};
  }
  const TimeNs time = stray == nullptr
                          ? calendar_.ToUtc(prefix, host.last_time)
                          : calendar_.ToUtc(*stray->neighbour, host.last_time) + stray->Offset(host.runs.back().last);
  const TimeNs last = host.last_time.value_or(time);
  if (time < last - kDateDisorder) {
    ++host.pass;
  } else if (rebooted) {
    const TimeNs booted = time - std::max<TimeNs>(prefix.uptime, 0);
    host.restarts.emplace_back(LogClock::kUtc, booted > last ? booted : time);
    host.boots.push_back(host.restarts.back().second);
  }
  host.last_time = time;
  if (stray == nullptr || entry.IsError()) {
    host.activity.Add(time, entry.kind == EntryKind::kOrdinary && !prefix.from_dmesg);
    span_ = span_.Spanning({time, time});
  }
  return {LogClock::kUtc, time};
}

void LogBuilder::AddError(Host& host, Address& address, const Entry& entry, Moment moment) {
  CodeHistory& history = address.codes[entry.message.code];
  if (entry.quoted && history.before_window) return;
  const std::optional<TimeNs>& since = input_.Options().window.since;
  if (moment.clock == LogClock::kUtc && since && moment.time < *since) history.before_window = true;
  if (!address.device) {
    address.device = static_cast<std::uint32_t>(log_.devices.size());
    LoggedDevice& device = log_.devices.emplace_back();
    device.host = host.name;
    device.identity = address.card;
    device.part = entry.part;
  }
  Event message = entry.message;
  message.clock = moment.clock;
  message.time = moment.time;
  message.device = *address.device;
  message.text = TextNumber(history, entry.text, moment.time);
  if (entry.quoted) message.count = 1;
  const Fingerprint fingerprint{
      .uptime = entry.sums_repeats && !entry.quoted ? Fingerprint::kNoUptime : entry.prefix.uptime,
      .text_hash = entry.text_hash,
      .pass = host.pass,
      .quoted = entry.quoted,
      .drifts = entry.prefix.from_dmesg,
      .misdated = moment.misdated};
  host.repeatable = {message, fingerprint};
  KeepOrFold(history, message, fingerprint);
}

// A storm's first line stays, and the events after it are never further apart than `fold_s`, so its errors are the
// same.
void LogBuilder::KeepOrFold(CodeHistory& history, const Event& message, const Fingerprint& fingerprint) {
  const bool is_plain = message.clock == LogClock::kUtc && !fingerprint.quoted && !fingerprint.misdated &&
                        !fingerprint.drifts && input_.Options().window.Contains(message.time);
  auto repeats = std::ranges::find(history.repeats, fingerprint.text_hash, &Repeats::text_hash);
  if (!is_plain || message.count > 1) {
    history.repeats.clear();
  } else if (repeats == history.repeats.end()) {
    if (history.repeats.size() == kTextsPerCode) history.repeats.erase(history.repeats.begin());
    history.repeats.push_back({fingerprint.text_hash, log_.messages.size()});
  } else {
    Event& last = log_.messages[repeats->last];
    Fingerprint& last_print = log_.fingerprints[repeats->last];
    const bool follows =
        message.time >= last.time && fingerprint.pass == last_print.pass && fingerprint.uptime >= last_print.uptime;
    // All files fold on one grid, so that the copies of a storm can be matched event by event.
    const TimeNs cell = std::max<TimeNs>(1, FromSeconds(context_.fold_s) / 2);
    if (follows && repeats->time_before_last && message.time / cell == last.time / cell &&
        message.time - *repeats->time_before_last < FromSeconds(context_.fold_s)) {
      last.time = message.time;
      ++last.count;
      last_print = fingerprint;
      return;
    }
    repeats->time_before_last = follows ? std::optional(last.time) : std::nullopt;
    repeats->last = log_.messages.size();
  }
  Keep(message, fingerprint);
}

void LogBuilder::AddRepeat(Host& host, const Entry& entry, Moment moment, const ScannedBlock& block) {
  if (!host.repeatable || host.repeatable->second.quoted) return;
  auto before = LastKind(TextBefore(entry, block), entry.prefix.host, parser_);
  if (!before) before = LastKind(block.previous_text, entry.prefix.host, parser_);
  parser_.Forget();
  if (!before)
    input_.Warn("A \"last message repeated\" line is too far from the line that it repeats, and was not counted.");
  if (before != EntryKind::kXid && before != EntryKind::kRepeatOfLast) {
    host.repeatable.reset();
    return;
  }
  auto [message, fingerprint] = *host.repeatable;
  message.clock = moment.clock;
  message.time = moment.time;
  message.count = entry.message.count;
  fingerprint.uptime = Fingerprint::kNoUptime;
  Keep(message, fingerprint);
}

void LogBuilder::Keep(const Event& message, const Fingerprint& fingerprint) {
  if (message.clock != LogClock::kUtc) {
    kept_undated_ = true;
  } else if (!input_.Options().window.Contains(message.time)) {
    return;
  }
  log_.messages.push_back(message);
  log_.fingerprints.push_back(fingerprint);
}

// A storm keeps only a few texts. The line after a pause may begin an incident and be quoted, so it keeps its own.
std::uint32_t LogBuilder::TextNumber(CodeHistory& history, std::string_view text, TimeNs time) {
  constexpr TimeNs kPause = 30 * kNsPerSecond;
  const bool follows_pause = std::abs(time - history.last_time.value_or(time)) > kPause;
  history.last_time = time;
  text = text.substr(0, kMostTextBytes);
  for (const std::uint32_t number : history.texts) {
    if (log_.texts[number] == text) return number;
  }
  if (follows_pause) history.texts.clear();
  if (history.texts.size() == kTextsPerCode) return history.texts.front();
  history.texts.push_back(static_cast<std::uint32_t>(log_.texts.size()));
  log_.texts.emplace_back(text);
  return history.texts.back();
}

// The input hears of it only at the end, because a file is read again when its year was guessed wrongly.
void LogBuilder::NoteDamage(std::string_view reason, const Entry& entry, const ScannedBlock& block) {
  if (first_damage_) {
    ++further_damage_[reason];
  } else {
    first_damage_ = {reason, lines_ + CountNewlines(TextBefore(entry, block)) + 1, std::string(entry.line)};
  }
}

void LogBuilder::FinishHost(Host& host) {
  const TimeWindow& window = input_.Options().window;
  HostLog result{.host = host.name,
                 .covered = {},
                 .undated_s = ToSeconds(std::max<TimeNs>(host.undated_ns, 0)),
                 .restarts = std::move(host.restarts),
                 .boots = std::move(host.boots),
                 .cards = std::move(host.cards),
                 .remarks = std::move(host.remarks),
                 .lacks_kernel_lines = !host.has_kernel_lines && !sampled_};
  if (host.undated_uptime)
    result.undated_boot = UndatedBoot{host.earlier_boots_ns, *host.undated_uptime, context_.file_time, window};
  for (auto [first, last] : host.activity.Covered(span_, sampled_)) {
    first = std::max(first, window.since.value_or(first));
    last = std::min(last, window.until.value_or(last));
    if (first <= last && window.Contains(first)) result.covered.push_back({first, last});
  }
  if (!result.covered.empty() || host.has_undated_lines) log_.hosts.push_back(std::move(result));
}

void LogBuilder::Report() {
  std::uint64_t damaged = 0;
  if (first_damage_) {
    input_.Skip(first_damage_->reason, first_damage_->line, first_damage_->text);
    ++damaged;
  }
  for (const auto& [reason, count] : further_damage_) {
    for (std::uint64_t i = 0; i < count; ++i) input_.Skip(reason, 0, "");
    damaged += count;
  }
  input_.CountRecords(lines_ - std::min(lines_, damaged));
  paste_watch_.Report(input_);
  const io::ReadOptions& options = input_.Options();
  if (calendar_.UsedZone()) input_.NoteLocalTimes();
  if (stray_lines_ > 0) {
    input_.Warn(
        fmt::format("A stray date was set aside on {}, first on {}. Errors there are kept, and dated by the host's "
                    "lines around them if it has any.",
                    Count(stray_lines_, "line"), Quoted(first_stray_line_)));
  }
  if (sampled_) {
    input_.Assume(
        "In a large log every error is read, but the hours that each host covers come from a sample of lines.");
  }
  if (kept_undated_ && (options.window.since || options.window.until)) {
    input_.Warn("Messages without a date cannot be held to --since and --until, and were all kept.");
  }
}

KernelLog LogBuilder::Finish() {
  Report();
  for (auto& [name, host] : hosts_) FinishHost(host);
  std::ranges::sort(log_.hosts, {}, &HostLog::host);
  for (std::string& text : log_.texts) text = Printable(text);
  return std::move(log_);
}

}  // namespace gputriage::sources::kernel
