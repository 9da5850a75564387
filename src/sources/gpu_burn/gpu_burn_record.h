#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace gputriage::sources {

// One of gpu-burn's progress records:
// 50.0%  proc'd: 2261 (7150 Gflop/s) - -1 (0 Gflop/s)   errors: 0 - -5  (DIED!)  temps: 38 C - --
struct GpuBurnRecord {
  struct Gpu {
    double processed = 0;
    double gflops = 0;
    bool errors = false;
    bool died = false;
    std::optional<double> temp_c;
  };

  double percent = 0;
  std::vector<Gpu> gpus;
};

inline constexpr std::string_view kGpuBurnRecordMark = "%  proc'd: ";

// Nothing for a record that is cut short or garbled. Text before and after it is ignored.
std::optional<GpuBurnRecord> ParseGpuBurnRecord(std::string_view text);

}  // namespace gputriage::sources
