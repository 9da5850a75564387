#include "live/control/control_writer.h"

#include "energy/serving/instance.h"

namespace gputriage::live {
namespace {

constexpr double kRetryS = 10;
constexpr double kCoolingWritePeriodS = 1;

}  // namespace

void ControlWriter::Write(std::size_t instance, const InstanceAdvice& advice) {
  // The least permitted lock would raise a hot GPU that already runs below it.
  const auto& limits = config_.actuators.clocks;
  if (!advice.hot || holds_[instance].clocks || (limits && advice.clock_mhz >= limits->min_mhz)) {
    holds_[instance].clocks = true;
    for (const std::size_t gpu : gpus_[instance]) actuators_.SetClock(gpu, static_cast<unsigned>(advice.clock_mhz));
  }
  holds_[instance].any = true;
  const std::string& server = config_.instances[instance].haproxy_server;
  const bool limited = advice.concurrency < serving::EngineLimits().sequences;
  if (server.empty()) return;
  const WriteResult result =
      actuators_.SetRouting(server, advice.weight_share, limited ? static_cast<int>(advice.concurrency) : 0);
  holds_[instance].routing_fails = result == WriteResult::kFailed || result == WriteResult::kYielded;
}

void ControlWriter::HandBack(std::size_t instance, double now_s) {
  Hold& hold = holds_[instance];
  if (!hold.any || now_s < hold.retry_at_s) return;
  const bool clocks_are_back = actuators_.HandBackClocks(gpus_[instance]).Complete();
  const bool routing_is_back = actuators_.HandBackRouting(config_.instances[instance].haproxy_server).Complete();
  hold = {.any = !clocks_are_back || !routing_is_back, .retry_at_s = now_s + kRetryS};
  if (!hold.any) hold = {};
}

void ControlWriter::WriteInstances(std::span<const std::optional<InstanceAdvice>> advice, double now_s) {
  // First, since a GPU may have passed from one instance to another.
  for (std::size_t i = 0; i < advice.size(); ++i) {
    if (!advice[i]) HandBack(i, now_s);
  }
  for (std::size_t i = 0; i < advice.size(); ++i) {
    if (const auto& wanted = advice[i]) Write(i, *wanted);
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
  const PointConfig* point = config_.actuators.Point(PointRole::kFlow);
  if (const std::optional<double> flow = setting->flow; flow && point != nullptr) {
    actuators_.SetPoint(PointRole::kFlow, point->max * *flow, now_s);
  } else {
    actuators_.HandBackFlow();  // to the plant's own control, which follows the demand
  }
  actuators_.SetPoint(PointRole::kSupplyC, setting->supply_c, now_s);
}

}  // namespace gputriage::live
