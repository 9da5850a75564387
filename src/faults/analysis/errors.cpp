#include "faults/analysis/errors.h"
#include "model/signatures.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

namespace gputriage::faults {
namespace {

constexpr std::uint32_t kRecoveryActionXid = 154;

Code CodeOf(const Event& message, const LoggedDevice& device) {
  const bool off_bus = (message.flags & Event::kWithoutXid) != 0;
  if (message.code >= kFirstSignatureCode) return {Code::Family::kSignature, message.code};
  return {device.part == Part::kSwitch ? Code::Family::kSxid
          : off_bus                    ? Code::Family::kOffBus
                                       : Code::Family::kXid,
          message.code};
}

Action ActionOf(const Event& message, const XidFacts& facts) {
  if (message.code == kRecoveryActionXid && message.recovery_action >= 0) {
    constexpr std::array kByValue = {Action::kNone,       Action::kResetGpu,
                                     Action::kRebootNode, Action::kDependsOnDetails,
                                     Action::kResetGpu,   Action::kDependsOnDetails};
    const auto value = static_cast<std::size_t>(static_cast<std::uint8_t>(message.recovery_action));
    return value < kByValue.size() ? kByValue[value] : Action::kUnstated;
  }
  if ((message.flags & (Event::kFatal | Event::kNeedsReset)) != 0) return std::max(facts.action, Action::kResetGpu);
  if ((message.flags & Event::kNonFatal) != 0 || facts.follows_another) return Action::kNone;
  return facts.action;
}

// For each device, the first that is the same card. A board can carry several GPUs, so the UUID outranks the serial.
std::vector<std::uint32_t> CardNumbers(const std::vector<LoggedDevice>& devices) {
  std::unordered_map<std::string_view, std::string_view> uuids;  // by serial
  for (const LoggedDevice& device : devices) {
    if (!device.identity.uuid.empty()) uuids.try_emplace(device.identity.serial, device.identity.uuid);
  }
  std::unordered_map<std::string, std::uint32_t> first;
  std::vector<std::uint32_t> numbers;
  for (const LoggedDevice& device : devices) {
    const GpuIdentity& card = device.identity;
    std::string name = card.uuid;
    if (name.empty() && !card.serial.empty()) name = uuids.try_emplace(card.serial, card.serial).first->second;
    const auto own = static_cast<std::uint32_t>(numbers.size());
    numbers.push_back(name.empty() ? own : first.try_emplace(name, own).first->second);
  }
  return numbers;
}

}  // namespace

std::string Code::Label() const {
  if (const Signature* signature = SignatureOf(number)) return std::string(signature->label);
  return family == Family::kOffBus ? "off the bus"
                                   : fmt::format("{} {}", family == Family::kSxid ? "SXid" : "Xid", number);
}

XidFacts Code::Facts() const {
  if (const Signature* signature = SignatureOf(number)) {
    const bool is_gpu = signature->part == Part::kGpu;
    const Action grave = is_gpu ? Action::kResetGpu : Action::kRebootNode;
    return {number, signature->name, is_gpu ? Category::kHardware : Category::kHost,
            signature->gravity >= Gravity::kCritical  ? grave
            : signature->gravity == Gravity::kWarning ? Action::kRestartApp
                                                      : Action::kNone};
  }
  if (family != Family::kSxid) return LookUpXid(number);
  // These lines do not say how grave they are.
  if (number == 10006) return {number, "NVSwitch shut down from heat", Category::kInterconnect, Action::kRebootNode};
  if (number == 26006) return {number, "NVSwitch's controller halted", Category::kInterconnect, Action::kRebootNode};
  if (number == 22013) return {number, "harmless NVSwitch link interrupt", Category::kUser, Action::kNone};
  return {number, "NVSwitch fault", Category::kInterconnect};
}

std::vector<GpuError> Coalesce(const KernelLog& log, double window_s) {
  const TimeNs window_ns = FromSeconds(window_s);
  const std::vector<std::uint32_t> cards = CardNumbers(log.devices);
  std::vector<GpuError> errors;
  std::unordered_map<std::uint64_t, std::size_t> latest;  // by device and code
  std::uint32_t host = 0;
  const Event* previous = nullptr;
  std::set<std::uint32_t> codes;  // of the host so far
  for (const Event& logged : log.messages) {
    Event message = logged;
    const LoggedDevice& device = log.devices[message.device];
    if (previous != nullptr &&
        (previous->clock != message.clock ||
         (previous->device != message.device && log.devices[previous->device].host != device.host))) {
      ++host;
      latest.clear();
      codes.clear();
    }
    previous = &logged;
    // An excerpt may hold only the lines that name their cause.
    if (message.caused_by != 0 && !codes.contains(message.caused_by))
      message.code = std::exchange(message.caused_by, 0);
    const Code code = CodeOf(message, device);
    const XidFacts facts = code.Facts();
    const std::uint64_t key = std::uint64_t{message.device} << 33 | std::uint64_t{code.number} << 1 |
                              (code.family == Code::Family::kOffBus ? 1 : 0);
    const auto [open, is_new] = latest.try_emplace(key);
    if (is_new || (message.clock != LogClock::kNone && message.time - errors[open->second].last > window_ns)) {
      open->second = errors.size();
      codes.insert(logged.code);
      errors.push_back({.first = message.time,
                        .device = message.device,
                        .card = cards[message.device],
                        .host = host,
                        .text = message.text,
                        .code = code,
                        .clock = message.clock,
                        .category = facts.category,
                        .action = Action::kNone,
                        .follows_another = true,
                        .injected = true});
    }
    GpuError& error = errors[open->second];
    error.last = message.time;
    error.messages += message.count;
    error.demand = message.recovery_action;
    error.action = std::max(error.action, ActionOf(message, facts));
    error.follows_another &= facts.follows_another || message.caused_by != 0;
    error.injected &= (message.flags & Event::kInjected) != 0;
  }
  return errors;
}

}  // namespace gputriage::faults
