#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "model/run_facts.h"

// What the writer and the reader of a recording's run.json share. docs/record.md describes the format.
namespace gputriage::sources {

inline constexpr std::string_view kRecordingVersionKey = "gputriage_recording";
inline constexpr int kRecordingVersion = 1;

using RecordedFigure = std::pair<const char*, std::optional<double> RunFacts::*>;

inline constexpr auto kIdleFigures = std::to_array<RecordedFigure>({
    {"gpu_power_w", &RunFacts::idle_gpu_power_w},
    {"node_power_w", &RunFacts::idle_node_power_w},
});

inline constexpr auto kWorkFigures = std::to_array<RecordedFigure>({
    {"flops", &RunFacts::flops},
    {"samples", &RunFacts::samples},
    {"tokens", &RunFacts::tokens},
    {"tflops_per_gpu", &RunFacts::tflops_per_gpu},
    {"samples_per_s", &RunFacts::samples_per_s},
});

}  // namespace gputriage::sources
