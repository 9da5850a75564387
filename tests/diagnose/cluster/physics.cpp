#include "diagnose/cluster/physics.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.h"

namespace gputriage::test::cluster {
namespace {

constexpr double kFullMhz = 1980;
constexpr double kIdleMhz = 345;
constexpr double kClockStepMhz = 15;
constexpr double kLimitW = 700;
constexpr double kTypicalW = 620;
constexpr double kStaticW = 110;       // at 60 °C, under load
constexpr double kLeakageWPerC = 0.7;  // a hotter chip draws more
constexpr double kPowerExponent = 2.4;
constexpr double kWaitingShare = 0.2;  // of the dynamic power, while it spins in a collective
constexpr double kHeatKeptPerMinute = 0.3;
constexpr double kCPerW = 0.047;
constexpr std::array<double, kGpusPerHost> kPreheatC = {0, 9, 1, 10, 1.5, 11, 0.5, 8.5};  // odd slots are downwind
constexpr int kIdleBit = 0x1;
constexpr int kClockSettingBit = 0x2;
constexpr int kPowerCapBit = 0x4;
constexpr int kThermalBit = 0x20;

struct Gpu {
  double c_per_w = 0;
  double power_factor = 1;
  double sensor_bias_c = 0;
  double temp_c = 32;
  Sample now;
  const Problem* problem = nullptr;
  double air_c = 0;
  double cooling_c_per_w = 0;  // with the fans and any fault
  double dynamic_w = 0;        // at full clock
  double hindered_minutes = 0;
  double lost_minutes = 0;

  double StaticW() const { return kStaticW + kLeakageWPerC * (temp_c - 60); }
  double ClockAt(double power_w) const {
    return kFullMhz * std::min(1.0, std::pow((power_w - StaticW()) / dynamic_w, 1 / kPowerExponent));
  }
  bool Has(Trouble trouble) const {
    return problem != nullptr && problem->trouble == trouble && now.minute >= problem->onset_minute;
  }
};

class Hall {
 public:
  explicit Hall(Plan& plan) : plan_(plan), random_(~plan.seed), gpus_(kGpus) {
    double rack_c = 0;
    for (int host = 0; host < kHosts; ++host) {
      if (host % kHostsPerRack == 0) rack_c = random_.Uniform(21, 24);
      inlet_c_.push_back(rack_c + 0.4 * (host % kHostsPerRack) + random_.Normal(0, 0.5));
    }
    for (int i = 0; i < kGpus; ++i) {
      gpus_[i] = {.c_per_w = kCPerW * random_.Normal(1, 0.025),
                  .power_factor = random_.Normal(1, 0.02),
                  .sensor_bias_c = random_.Normal(0, 0.4),
                  .now = {.gpu = i, .energy_j = random_.Uniform(1e8, 1e9)}};
    }
    for (const Problem& problem : plan.problems) gpus_[problem.gpu].problem = &problem;
  }

  std::vector<Sample> Run() {
    std::vector<Sample> samples;
    for (int minute = 0; minute <= kMinutes; ++minute) {
      for (int host = 0; host < kHosts; ++host) BlowAir(host, minute);
      for (const Job& job : plan_.jobs) {
        if (job.start_minute <= minute && minute < job.end_minute) Work(job);
      }
      for (Gpu& gpu : gpus_) {
        Heat(gpu);
        if (!gpu.Has(Trouble::kMissingGpu)) samples.push_back(gpu.now);
      }
    }
    for (Problem& problem : plan_.problems) SettleCost(problem);
    return samples;
  }

 private:
  // Leaves the host's GPUs idle, until a job claims them.
  void BlowAir(int host, int minute) {
    const int first = host * kGpusPerHost;
    double host_w = 0;
    for (int slot = 0; slot < kGpusPerHost; ++slot) host_w += gpus_[first + slot].now.power_w;
    const double load = host_w / (kGpusPerHost * kTypicalW);
    const double fan_factor = 1.2 - 0.2 * load;  // the fans follow the load
    double inlet_c = inlet_c_[host] + 0.7 * std::sin(minute / 25.0);
    for (const Problem& problem : plan_.problems) {
      const bool in_rack = problem.gpu / kGpusPerHost / kHostsPerRack == host / kHostsPerRack;
      if (problem.trouble == Trouble::kHotRack && in_rack && minute >= problem.onset_minute) inlet_c += problem.size;
    }
    for (int slot = 0; slot < kGpusPerHost; ++slot) {
      Gpu& gpu = gpus_[first + slot];
      const double upwind_w = gpus_[first + slot - slot % 2].now.power_w;
      gpu.air_c = inlet_c + kPreheatC.at(slot) * upwind_w / kTypicalW;
      gpu.cooling_c_per_w = gpu.c_per_w * fan_factor;
    }
    for (int slot = 0; slot < kGpusPerHost; ++slot) Rest(gpus_[first + slot], minute);
  }

  void Rest(Gpu& gpu, int minute) {
    gpu.now = {.minute = minute,
               .gpu = gpu.now.gpu,
               .power_w = 72 * gpu.power_factor + random_.Normal(0, 0.5),
               .energy_j = gpu.now.energy_j,
               .clock_mhz = kIdleMhz,
               .limit_w = kLimitW,
               .reasons = kIdleBit};
    if (gpu.Has(Trouble::kHotGpu)) gpu.cooling_c_per_w += gpu.problem->size / kTypicalW;
    if (gpu.Has(Trouble::kThrottledGpu) || gpu.Has(Trouble::kWorkerHeat)) {
      gpu.cooling_c_per_w = (kSlowdownC - 28) / (gpu.problem->size * HealthyW(*gpu.problem));
    }
    if (gpu.Has(Trouble::kWorkerPowerCap)) {
      gpu.now.limit_w = 10 * std::round(gpu.problem->size * HealthyW(*gpu.problem) / 10);
    }
  }

  double HealthyW(const Problem& problem) const {
    return problem.job < 0 ? kTypicalW : std::min(kLimitW, plan_.jobs[problem.job].demand_w);
  }

  // The clock is the lowest that the power limit, the temperature and any setting allow.
  static void Govern(Gpu& gpu) {
    Sample& now = gpu.now;
    now.clock_mhz = kFullMhz;
    now.reasons = 0;
    const auto hold = [&](double clock_mhz, int reason) {
      if (clock_mhz >= now.clock_mhz) return;
      now.clock_mhz = kClockStepMhz * std::round(clock_mhz / kClockStepMhz);
      now.reasons = reason;
    };
    const double bearable_c = (kSlowdownC - kHeatKeptPerMinute * gpu.temp_c) / (1 - kHeatKeptPerMinute);
    hold(gpu.ClockAt(now.limit_w), kPowerCapBit);
    hold(gpu.ClockAt((bearable_c - gpu.air_c) / gpu.cooling_c_per_w), kThermalBit);
    if (gpu.Has(Trouble::kWorkerClock)) hold(gpu.problem->size * kFullMhz, kClockSettingBit);
    if (gpu.problem == nullptr || now.minute < gpu.problem->onset_minute) return;
    ++gpu.hindered_minutes;
    gpu.lost_minutes += 1 - now.clock_mhz / gpu.ClockAt(kLimitW);
  }

  void Work(const Job& job) {
    const double phase = random_.Normal(1, 0.025);
    double slowest_mhz = kFullMhz;
    for (int i = job.first_gpu; i < job.first_gpu + job.gpus; ++i) {
      Gpu& gpu = gpus_[i];
      gpu.dynamic_w = (job.demand_w - kStaticW) * gpu.power_factor * phase * random_.Normal(1, 0.01);
      Govern(gpu);
      slowest_mhz = std::min(slowest_mhz, gpu.now.clock_mhz);
    }
    for (int i = job.first_gpu; i < job.first_gpu + job.gpus; ++i) {
      Gpu& gpu = gpus_[i];
      const double duty = (job.lockstep ? slowest_mhz / gpu.now.clock_mhz : 1) / job.stall_slowdown;
      const double computing_w = gpu.dynamic_w * std::pow(gpu.now.clock_mhz / kFullMhz, kPowerExponent);
      gpu.now.power_w = gpu.StaticW() + computing_w * (duty + (1 - duty) * kWaitingShare);
      // A GPU that waits in a collective counts as busy; one that waits for data does not.
      gpu.now.util_pct = (gpu.Has(Trouble::kWorkerLoader) ? 100 * duty : 100) - random_.Uniform(0, 3);
      gpu.now.memory_mib = job.memory_mib;
    }
  }

  void Heat(Gpu& gpu) {
    const double settled_c = gpu.air_c + gpu.cooling_c_per_w * gpu.now.power_w;
    gpu.temp_c = settled_c + kHeatKeptPerMinute * (gpu.temp_c - settled_c);
    gpu.now.energy_j += 60 * gpu.now.power_w;
    gpu.now.temp_c = gpu.temp_c + gpu.sensor_bias_c + random_.Normal(0, 0.5);
    gpu.now.power_w *= random_.Normal(1, 0.006);
  }

  void SettleCost(Problem& problem) {
    const Gpu& gpu = gpus_[problem.gpu];
    if (problem.trouble == Trouble::kThrottledGpu) problem.gpu_hours_lost = gpu.lost_minutes / 60;
    if (problem.job < 0) return;
    Job& job = plan_.jobs[problem.job];
    if (!job.trace || job.trace->fault != JobFault::kSlowGpu) return;
    job.trace->fault_factor = 1 / (1 - gpu.lost_minutes / gpu.hindered_minutes);
    problem.gpu_hours_lost = job.gpus * gpu.hindered_minutes / 60 * (1 - 1 / TrueSlowdown(*job.trace));
  }

  Plan& plan_;
  Random random_;
  std::vector<Gpu> gpus_;
  std::vector<double> inlet_c_;
};

}  // namespace

std::vector<Sample> Simulate(Plan& plan) { return Hall(plan).Run(); }

}  // namespace gputriage::test::cluster
