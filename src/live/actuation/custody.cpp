#include "live/actuation/custody.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "base/error.h"
#include "base/text.h"

namespace gputriage::live {
namespace {

constexpr std::size_t kMostUnconfirmed = 32;
constexpr int kReadBacks = 3;  // a device may accept a value before it shows it
constexpr std::chrono::milliseconds kReadBackPause{50};

std::string Text(double value) { return fmt::format("{:.10g}", value); }

bool Same(const Setting& setting, double a, double b) { return std::abs(a - b) <= setting.tolerance; }

bool IsOurs(const Setting& setting, const JournalEntry& entry, double value) {
  return std::ranges::any_of(entry.ours, [&](double ours) { return Same(setting, ours, value); });
}

// Returns what the device holds afterwards.
double WriteAndReadBack(const Setting& setting, double value) {
  setting.write(value);
  if (!setting.read) return value;
  double found = setting.read();
  for (int reads = 1; reads < kReadBacks && !Same(setting, found, value); ++reads) {
    std::this_thread::sleep_for(kReadBackPause);
    found = setting.read();
  }
  return found;
}

[[noreturn]] void FailReadBack(double value, double found) {
  throw SystemError(fmt::format("{} was written, but it reads back as {}.", Text(value), Text(found)));
}

}  // namespace

Custody::Custody(const std::string& state_dir, const std::string& lock_dir, Finder find)
    : state_dir_(state_dir), locks_(state_dir, lock_dir), find_(std::move(find)), entries_(LoadJournal(state_dir)) {}

WriteResult Custody::Change(const Setting& setting, const Chooser& choose) {
  if (yielded_.contains(setting.name)) return WriteResult::kYielded;
  try {
    const WriteResult result = ChangeOrThrow(setting, choose);
    if (result != WriteResult::kYielded) alerts_.erase(setting.name);
    return result;
  } catch (const std::exception& error) {
    return Fail(setting.name, error.what());
  }
}

WriteResult Custody::ChangeOrThrow(const Setting& setting, const Chooser& choose) {
  const JournalEntry* entry = Find(setting);
  const bool confirmed = entry != nullptr && entry->ours.size() == 1;
  const double remembered = confirmed ? entry->ours.front() : 0;
  const double present = setting.read ? setting.read() : remembered;
  if (setting.read && entry != nullptr && !IsOurs(setting, *entry, present)) {
    Yield(setting, present);
    return WriteResult::kYielded;
  }
  const double value = choose(present);
  if (Same(setting, value, present)) return WriteResult::kUnchanged;
  AppendToAuditLog(state_dir_, {"write", setting.name, Text(present), Text(value)});
  RecordIntent(setting, present, value);
  Confirm(setting, value);
  ++counts_.writes;
  return WriteResult::kWritten;
}

void Custody::RecordIntent(const Setting& setting, double present, double value) {
  const std::vector<JournalEntry> before = entries_;
  JournalEntry* entry = Find(setting);
  if (entry == nullptr)
    entry = &entries_.emplace_back(JournalEntry{setting.device, setting.property, present, {present}});
  if (entry->ours.size() >= kMostUnconfirmed) entry->ours = {present};
  if (!IsOurs(setting, *entry, value)) entry->ours.push_back(value);
  try {
    SaveJournal(state_dir_, entries_);
  } catch (const Error&) {
    entries_ = before;
    throw;
  }
}

// After a write that fails, the entry keeps both values: one that timed out may still arrive.
void Custody::Confirm(const Setting& setting, double value) {
  const double found = WriteAndReadBack(setting, value);
  JournalEntry& entry = *Find(setting);
  if (Same(setting, found, value)) {
    entry.ours = {value};
  } else if (!IsOurs(setting, entry, found)) {
    entry.ours.push_back(found);  // the device rounded or capped it
  }
  if (setting.read) TrySave();
  if (!Same(setting, found, value)) FailReadBack(value, found);
}

WriteResult Custody::Signal(const Setting& setting, double value) {
  try {
    AppendToAuditLog(state_dir_, {"heartbeat", setting.name, "", Text(value)});
    setting.write(value);
  } catch (const std::exception& error) {
    return Fail(setting.name, error.what());
  }
  alerts_.erase(setting.name);
  return WriteResult::kWritten;
}

RestoreReport Custody::Restore(const std::function<bool(const JournalEntry&)>& wanted) {
  std::vector<JournalEntry> entries = entries_;
  std::ranges::stable_sort(entries, {}, KindOf);  // cooling first: unlocked clocks add heat
  RestoreReport report;
  for (const JournalEntry& entry : entries) {
    if (!wanted(entry)) continue;
    std::string name = Printable(entry.device + " " + entry.property);
    try {
      const Setting setting = find_(entry);
      name = setting.name;
      Claim(setting);
      (PutBack(setting, entry) ? report.restored : report.yielded).push_back(name);
    } catch (const std::exception& error) {
      Fail(name, fmt::format("not restored to {}. {}", Text(entry.original), error.what()));
      report.failed.push_back(alerts_[name]);
    }
  }
  return report;
}

WriteResult Custody::Release(const Setting& setting) {
  const RestoreReport report = Restore(
      [&](const JournalEntry& entry) { return entry.device == setting.device && entry.property == setting.property; });
  if (!report.Complete()) return WriteResult::kFailed;
  if (yielded_.contains(setting.name)) return WriteResult::kYielded;
  return report.restored.empty() ? WriteResult::kUnchanged : WriteResult::kWritten;
}

// False where it is someone else's now.
bool Custody::PutBack(const Setting& setting, const JournalEntry& entry) {
  const double present = setting.read ? setting.read() : entry.ours.back();
  const bool is_original = setting.read && Same(setting, present, entry.original);
  if (!is_original && !IsOurs(setting, entry, present)) {
    Yield(setting, present);
    return false;
  }
  TryAudit({"restore", setting.name, Text(present), Text(entry.original)});
  try {
    // Even where it looks untouched, so that this comes after a write that is still on its way.
    const double found = WriteAndReadBack(setting, entry.original);
    if (!Same(setting, found, entry.original)) FailReadBack(entry.original, found);
  } catch (const Error&) {
    if (!setting.read || !Same(setting, setting.read(), entry.original)) throw;
  }
  alerts_.erase(setting.name);
  Forget(setting);
  return true;
}

void Custody::Yield(const Setting& setting, double present) {
  yielded_.insert(setting.name);
  alerts_[setting.name] = fmt::format("{}: someone else set it to {}. It is left alone until the controller restarts.",
                                      setting.name, Text(present));
  TryAudit({"yield", setting.name, Text(present)});
  Forget(setting);
}

void Custody::Forget(const Setting& setting) {
  entries_.erase(entries_.begin() + (Find(setting) - entries_.data()));
  TrySave();
}

JournalEntry* Custody::Find(const Setting& setting) {
  const auto found = std::ranges::find_if(entries_, [&](const JournalEntry& entry) {
    return entry.device == setting.device && entry.property == setting.property;
  });
  return found == entries_.end() ? nullptr : &*found;
}

WriteResult Custody::Fail(const std::string& name, const std::string& problem) {
  ++counts_.failed_writes;
  alerts_[name] = fmt::format("{}: {}", name, problem);
  TryAudit({"failed", name, "", "", problem});
  return WriteResult::kFailed;
}

void Custody::TrySave() {
  try {
    SaveJournal(state_dir_, entries_);
    alerts_.erase(JournalPath(state_dir_));
  } catch (const Error& error) {
    alerts_[JournalPath(state_dir_)] = error.what();
  }
}

void Custody::TryAudit(const std::vector<std::string>& fields) {
  try {
    AppendToAuditLog(state_dir_, fields);
    alerts_.erase(state_dir_);
  } catch (const Error& error) {
    alerts_[state_dir_] = error.what();
  }
}

ActuatorStatus Custody::Status() const {
  ActuatorStatus status = counts_;
  status.held = entries_.size();
  status.yielded.assign(yielded_.begin(), yielded_.end());
  for (const auto& [name, alert] : alerts_) status.alerts.push_back(alert);
  return status;
}

}  // namespace gputriage::live
