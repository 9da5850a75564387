#include "live/actuation/guard.h"

#include <chrono>
#include <filesystem>
#include <thread>

#include "live/actuation/journal.h"
#include "live/actuation/locks.h"

namespace gputriage::live {
namespace {

constexpr auto kGuardPeriod = std::chrono::milliseconds(250);
// An attempt holds the locks, so a controller that starts meanwhile is turned away.
constexpr auto kGuardRetryPeriod = std::chrono::seconds(30);

std::optional<RestoreReport> RestoreIfOrphaned(const ActuatorConfig& config) {
  std::error_code error;
  if (!std::filesystem::exists(JournalPath(config.state_dir), error) && !error) return std::nullopt;
  try {
    return RestoreFromJournal(config);
  } catch (const ControllerIsRunning&) {
    return std::nullopt;
  } catch (const Error& failure) {
    return RestoreReport{.failed = {failure.what()}};
  }
}

}  // namespace

bool GuardJournal(const ActuatorConfig& config, const std::atomic<bool>& stop,
                  const std::function<void(const RestoreReport&)>& tell) {
  if (config.state_dir.empty()) throw UsageError("--guard needs state_dir in the configuration.");
  for (std::chrono::steady_clock::time_point due;; std::this_thread::sleep_for(kGuardPeriod)) {
    const bool last = stop;
    if (!last && std::chrono::steady_clock::now() < due) continue;
    const std::optional<RestoreReport> report = RestoreIfOrphaned(config);
    if (report) tell(*report);
    const bool complete = !report || report->Complete();
    if (last) return complete;
    if (!complete) due = std::chrono::steady_clock::now() + kGuardRetryPeriod;
  }
}

}  // namespace gputriage::live
