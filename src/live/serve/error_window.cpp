#include "live/serve/error_window.h"

#include <algorithm>
#include <utility>

namespace gputriage::live {
namespace {

constexpr std::size_t kMostSources = 256;
constexpr std::size_t kMostPerSource = 1000;
constexpr std::size_t kMostTextBytes = 1024;
constexpr TimeNs kLogPatienceNs = 3 * kNsPerSecond;  // less than incidents wait to be counted

// A storm is kept as one message a second for each of its variants, which may take turns.
Event* FindRepeated(std::deque<Event>& kept, const Event& next) {
  for (auto last = kept.rbegin(); last != kept.rend() && next.time - last->time < kNsPerSecond; ++last) {
    if (last->flags == next.flags && last->caused_by == next.caused_by && last->recovery_action == next.recovery_action)
      return &*last;
  }
  return nullptr;
}

std::uint32_t DeviceNumber(KernelLog& log, LoggedDevice device, const std::vector<GpuIdentity>& gpus) {
  const auto gpu = std::ranges::find(gpus, device.identity.pci, &GpuIdentity::pci);
  if (gpu != gpus.end() && device.part == Part::kGpu) device.identity = *gpu;
  // The sources come in order of address.
  if (log.devices.empty() || log.devices.back().identity.pci != device.identity.pci ||
      log.devices.back().part != device.part)
    log.devices.push_back(std::move(device));
  return static_cast<std::uint32_t>(log.devices.size() - 1);
}

}  // namespace

void ErrorWindow::Add(const sources::kernel::Entry& entry, TimeNs time) {
  using enum sources::kernel::EntryKind;
  if (entry.quoted) return;  // another program's copy, perhaps of an old error
  if (entry.kind == kRestart) {
    restarts_.push_back(time);
    if (restarts_.size() > kMostPerSource) restarts_.pop_front();
  }
  if (entry.kind == kProbeAddress) probed_pci_ = NormalizePci(entry.address);
  if (!entry.IsError() && entry.kind != kProbeOffTheBus) return;
  const std::string pci = entry.IsError() ? NormalizePci(entry.address) : std::exchange(probed_pci_, {});
  if (!pci.empty() || entry.kind == kSignature)
    Keep({pci, entry.part, entry.message.code}, entry.message, entry.text, time);
}

void ErrorWindow::AddXid(const std::string& pci, std::uint32_t code, TimeNs time) {
  Keep({pci, Part::kGpu, code}, {.code = code}, "", time);
}

void ErrorWindow::ExpectXid(const std::string& pci, std::uint32_t code, TimeNs since, TimeNs now) {
  if (expected_.size() < kMostSources)
    expected_.try_emplace({pci, Part::kGpu, code}, Expected{now, now - since + kLogPatienceNs});
}

void ErrorWindow::AddUnloggedXids(TimeNs now) {
  const auto is_due = [&](const auto& entry) { return now - entry.second.reported >= kLogPatienceNs; };
  for (const auto& entry : expected_) {
    const auto& [source, xid] = entry;
    const auto known = errors_.find(source);
    const bool is_logged = known != errors_.end() && known->second.messages.back().time >= xid.reported - xid.leeway_ns;
    if (is_due(entry) && !is_logged) AddXid(std::get<0>(source), std::get<2>(source), xid.reported);
  }
  std::erase_if(expected_, is_due);
}

void ErrorWindow::Shift(TimeNs step_ns) {
  for (auto& [source, xid] : expected_) xid.reported += step_ns;
  for (TimeNs& time : restarts_) time += step_ns;
  for (auto& [source, errors] : errors_) {
    for (Event& message : errors.messages) message.time += step_ns;
  }
}

void ErrorWindow::Keep(const Source& source, Event message, std::string_view text, TimeNs time) {
  if (errors_.size() >= kMostSources && !errors_.contains(source)) return;
  message.time = time;
  message.clock = LogClock::kUtc;
  Errors& errors = errors_[source];
  errors.text = text.substr(0, kMostTextBytes);
  if (Event* const repeated = FindRepeated(errors.messages, message)) {
    repeated->count += message.count;
    return;
  }
  errors.messages.push_back(message);
  if (errors.messages.size() > kMostPerSource) errors.messages.pop_front();
}

KernelLog ErrorWindow::Log(TimeNs watched_since, TimeNs now, const std::vector<GpuIdentity>& gpus) {
  AddUnloggedXids(now);
  const TimeNs oldest = now - window_ns_;
  for (auto& [source, errors] : errors_)
    std::erase_if(errors.messages, [&](const Event& message) { return message.time < oldest; });
  std::erase_if(errors_, [](const auto& entry) { return entry.second.messages.empty(); });

  KernelLog log;
  log.hosts.push_back({.host = host_, .covered = {{std::clamp(watched_since, oldest, now), now}}});
  for (const TimeNs time : restarts_) {
    if (time >= oldest) log.hosts.back().restarts.emplace_back(LogClock::kUtc, time);
  }
  for (const auto& [source, errors] : errors_) {
    const std::uint32_t device =
        DeviceNumber(log, {.host = host_, .identity = {.pci = std::get<0>(source)}, .part = std::get<1>(source)}, gpus);
    for (Event message : errors.messages) {
      message.device = device;
      message.text = static_cast<std::uint32_t>(log.texts.size());
      log.messages.push_back(message);
    }
    log.texts.push_back(errors.text);
  }
  std::ranges::stable_sort(log.messages, std::less(), &Event::time);
  return log;
}

}  // namespace gputriage::live
