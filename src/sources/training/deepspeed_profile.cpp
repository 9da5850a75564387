// The summary of DeepSpeed's FLOPs profiler, alone or inside a training log:
//   FLOPS per GPU = 3 * fwd flops per GPU / iter latency:      533.38 GFLOPS
#include <fmt/core.h>

#include <map>
#include <numeric>

#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "sources/formats.h"

namespace gputriage::sources {
namespace {

std::optional<double> Tflops(const io::Quantity& rate) {
  static const std::map<std::string_view, double> scales = {{"FLOPS", 1e-12}, {"KFLOPS", 1e-9}, {"MFLOPS", 1e-6},
                                                            {"GFLOPS", 1e-3}, {"TFLOPS", 1},    {"PFLOPS", 1e3}};
  const auto scale = scales.find(rate.unit);
  return scale == scales.end() ? std::nullopt : std::optional(rate.value * scale->second);
}

// Without a launcher's "[rank0]:" or "node3:" before it, and without the formula.
std::string_view LabelOf(std::string_view text) {
  text = text.substr(0, text.find('='));
  return Trim(text.substr(text.rfind(':') + 1));
}

std::optional<double> Mean(const std::vector<double>& values) {
  if (values.empty()) return std::nullopt;
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

void Read(io::Input& input, SampleSink& sink) {
  std::vector<double> tflops;
  std::vector<double> samples_per_s;
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    const std::size_t colon = line.rfind(':');
    if (colon == std::string_view::npos) continue;
    const std::string_view label = LabelOf(line.substr(0, colon));
    const auto quantity = io::ParseQuantity(line.substr(colon + 1));
    if (label == "FLOPS per GPU" || label == "FLOPS per device") {
      if (const auto rate = quantity ? Tflops(*quantity) : std::nullopt; rate && *rate > 0) {
        tflops.push_back(*rate);
        input.CountRecords();
      } else {
        input.Skip("not a rate in FLOPS", lines.LineNumber(), line);
      }
    } else if (quantity && quantity->unit.empty() && quantity->value > 0) {
      if (label == "world size") sink.Facts().gpu_count = quantity->value;
      if (label == "samples/second") samples_per_s.push_back(quantity->value);
    }
  }
  if (tflops.empty()) {
    input.Fail(0, "the profile has no training rate (a line that starts with \"FLOPS per GPU\")", "",
               "A forward pass alone does not compare with training: profile a training step.");
  }
  sink.Facts().tflops_per_gpu = Mean(tflops);
  sink.Facts().samples_per_s = Mean(samples_per_s);
  input.Assume(fmt::format("The throughput is DeepSpeed's estimate from {}, not a mean over the run.",
                           Count(tflops.size(), "profiled step")));
}

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  return Contains(head, "DeepSpeed Flops Profiler") || Contains(head, "fwd FLOPS per GPU");
}

}  // namespace

const Format kDeepSpeedProfile{"deepspeed-profile", Detect, Read};

}  // namespace gputriage::sources
