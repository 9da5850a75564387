#pragma once

#include <functional>
#include <string>

namespace gputriage::test {

// One row of a synthetic log. It starts as a busy, healthy H100 below its power limit.
struct Reading {
  int host = 0;
  int gpu = 0;
  int time_s = 0;
  std::string model = "NVIDIA H100 80GB HBM3";
  double temp_c = 0;
  double power_w = 0;
  double util_pct = 100;
  double clock_mhz = 1980;
  double limit_w = 700;
  double memory_mib = 70000;
  double memory_total_mib = 81559;
  double margin_c = 0;
  double slowdown_c = 0;
  int reasons = 0;
  bool logged = true;
  bool answers = true;  // false: the row is there, full of errors

  bool Is(int on_host, int index) const { return host == on_host && gpu == index; }
  void Idle();
  void AtCap(double clock_at_cap_mhz);
};

struct LogShape {
  int hosts = 1;
  int gpus = 8;
  int duration_s = 3600;
  int step_s = 10;
  std::string columns = "model,temp_c,power_w,util_pct,sm_clock_mhz,power_limit_w,mem_used_mib,throttle_reasons";
};

using Plant = std::function<void(Reading&)>;

// Long CSV that starts at 2026-03-01T00:00:00Z, with hosts node0, node1 and so on.
std::string PlantedLog(const LogShape& shape, const Plant& plant);

}  // namespace gputriage::test
