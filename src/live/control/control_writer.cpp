#include "live/control/control_writer.h"

#include "serving/instance.h"

namespace gputriage::live {
namespace {

constexpr double kRetryS = 10;
constexpr double kCoolingWritePeriodS = 1;

}  // namespace

void ControlWriter::Write(std::size_t instance, const InstanceAdvice& advice) {
  // The least permitted lock would raise a hot GPU that already runs below it.
  const auto& limits = config_.actuators.clocks;
  if (!advice.hot || locked_[instance] || (limits && advice.clock_mhz >= limits->min_mhz)) {
    locked_[instance] = true;
    for (const std::size_t gpu : gpus_[instance]) actuators_.SetClock(gpu, static_cast<unsigned>(advice.clock_mhz));
  }
  held_[instance] = true;
  const std::string& server = config_.instances[instance].haproxy_server;
  const bool limited = advice.concurrency < serving::EngineLimits().sequences;
  if (!server.empty())
    actuators_.SetRouting(server, advice.weight_share, limited ? static_cast<int>(advice.concurrency) : 0);
}

void ControlWriter::WriteInstances(std::span<const std::optional<InstanceAdvice>> advice, double now_s) {
  bool due = false;
  bool hot = false;
  for (std::size_t i = 0; i < advice.size(); ++i) {
    due = due || (held_[i] && !advice[i]);
    hot = hot || advice[i].value_or(InstanceAdvice()).hot;
  }
  // All clocks are handed back together, and those of the sound instances are taken again below.
  if (due && !hot && now_s >= retry_at_s_) {
    const bool clocks_are_back = actuators_.HandBackClocks().Complete();
    locked_.assign(locked_.size(), false);
    if (actuators_.HandBackRouting().Complete() && clocks_are_back) {
      held_.assign(held_.size(), false);
    } else {
      retry_at_s_ = now_s + kRetryS;
    }
  }
  for (std::size_t i = 0; i < advice.size(); ++i) {
    if (const auto& wanted = advice[i]) {
      Write(i, *wanted);
    } else if (held_[i] && hot) {
      Write(i, {config_.profile.highest_mhz, serving::EngineLimits().sequences});
    }
  }
}

void ControlWriter::WriteCooling(const std::optional<plant::CoolingSetting>& setting, double now_s) {
  if (now_s - cooling_at_s_ < kCoolingWritePeriodS) return;
  cooling_at_s_ = now_s;
  if (!setting) {
    actuators_.HandBackCooling();
    return;
  }
  actuators_.Heartbeat();
  if (const PointConfig* flow = config_.actuators.Point(PointRole::kFlow))
    actuators_.SetPoint(PointRole::kFlow, flow->max * setting->flow.value_or(1), now_s);
  actuators_.SetPoint(PointRole::kSupplyC, setting->supply_c, now_s);
}

}  // namespace gputriage::live
