#include "energy/simulation/ledger.h"

#include <algorithm>
#include <cmath>

namespace gputriage::simulation {
namespace {

constexpr double kMoments = 900;
constexpr double kShortestMomentS = 20;

}  // namespace

Ledger::Ledger(const plant::Site& site, const serving::LatencyTargets& targets, double duration_s)
    : site_(site),
      moment_s_(std::max(kShortestMomentS, std::ceil(duration_s / kMoments))),
      recent_(targets),
      total_(targets) {}

void Ledger::AddSecond(double time_s, const plant::PowerFlows& power, const plant::Plant& plant,
                       const std::vector<Server>& servers) {
  const double facility_kwh = power.FacilityW() / kJoulesPerKwh;
  result_.facility_kwh += facility_kwh;
  result_.gpu_kwh += power.gpu_w / kJoulesPerKwh;
  result_.host_kwh += power.host_w / kJoulesPerKwh;
  result_.server_fan_kwh += power.server_fan_w / kJoulesPerKwh;
  result_.cooling_kwh += power.cooling_w / kJoulesPerKwh;
  result_.loss_kwh += power.loss_w / kJoulesPerKwh;
  result_.co2_kg += facility_kwh * site_.Co2KgPerKwhAt(time_s);
  result_.cost += facility_kwh * site_.PricePerKwhAt(time_s);

  int gpus = 0;
  double clock_sum_mhz = 0;
  for (const Server& server : servers) {
    gpus += server.engine.Gpus();
    clock_sum_mhz += server.engine.Gpus() * server.engine.ClockMhz();
  }
  const double hottest_c = std::ranges::max(plant.GpuTempsC());
  result_.peak_gpus = std::max(result_.peak_gpus, gpus);
  result_.mean_gpus += (gpus - result_.mean_gpus) / ++total_s_;
  result_.max_gpu_temp_c = std::max(result_.max_gpu_temp_c, hottest_c);

  if (site_.HasLimit()) CheckLimits(time_s, power, plant);

  sums_.time_s = time_s;
  sums_.gpus_on += static_cast<float>(gpus);
  sums_.clock_mhz += static_cast<float>(clock_sum_mhz / gpus);
  sums_.supply_c += static_cast<float>(plant.SupplyC());
  sums_.flow += static_cast<float>(plant.Flow());
  sums_.facility_kw += static_cast<float>(power.FacilityW() / 1000);
  sums_.max_gpu_temp_c = std::max(sums_.max_gpu_temp_c, static_cast<float>(hottest_c));
  if (++recent_s_ >= moment_s_) CloseMoment();
}

// Each minute is judged by its means.
void Ledger::CheckLimits(double time_s, const plant::PowerFlows& power, const plant::Plant& plant) {
  constexpr double kMinuteS = 60;
  minute_over_w_ += power.FacilityW() - site_.PowerLimitWAt(time_s - 1);
  minute_over_c_ += std::ranges::max(plant.InletTempsC()) - site_.max_inlet_c;
  if (std::fmod(time_s, kMinuteS) != 0) return;
  if (minute_over_w_ > 0 || (site_.IsShortOfCooling() && minute_over_c_ > 0)) result_.over_limit_s += kMinuteS;
  minute_over_w_ = minute_over_c_ = 0;
}

void Ledger::CloseMoment() {
  sums_.requests_per_s = static_cast<float>(recent_arrivals_);
  for (const auto mean : {&Moment::requests_per_s, &Moment::gpus_on, &Moment::clock_mhz, &Moment::supply_c,
                          &Moment::flow, &Moment::facility_kw}) {
    sums_.*mean /= static_cast<float>(recent_s_);
  }
  sums_.ttft_p99_s = static_cast<float>(recent_.ttft.Quantile(0.99));
  sums_.tpot_p99_s = static_cast<float>(recent_.tpot.Quantile(0.99));
  if (recent_s_ > 0) result_.course.push_back(sums_);
  total_.Add(recent_);
  recent_ = serving::ServiceLog(total_.targets);
  arrivals_ += recent_arrivals_;
  sums_ = {};
  recent_s_ = 0;
  recent_arrivals_ = 0;
}

PolicyResult Ledger::Finish(double stored_j) {
  CloseMoment();
  const double owed_kwh = stored_j / site_.chiller_cop / kJoulesPerKwh;
  result_.cooling_kwh += owed_kwh;
  result_.facility_kwh += owed_kwh;
  result_.co2_kg += owed_kwh * site_.Co2KgPerKwhAt(total_s_);
  result_.cost += owed_kwh * site_.PricePerKwhAt(total_s_);
  result_.completed = total_.completed;
  result_.rejected = total_.rejected;
  result_.slo_met = total_.MeetsTargets() && total_.completed == arrivals_;
  result_.attainment = static_cast<double>(total_.inside_targets) / static_cast<double>(arrivals_);
  result_.ttft_p50_s = total_.ttft.Quantile(0.5);
  result_.ttft_p99_s = total_.ttft.Quantile(0.99);
  result_.tpot_p50_s = total_.tpot.Quantile(0.5);
  result_.tpot_p99_s = total_.tpot.Quantile(0.99);
  result_.itl_p99_s = total_.itl.Quantile(0.99);
  return result_;
}

}  // namespace gputriage::simulation
