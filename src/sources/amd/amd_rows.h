#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "model/sample_sink.h"

namespace gputriage::sources {

// What rocm-smi or amd-smi says about one GPU at one time, in JSON or CSV.
struct AmdRow {
  GpuIdentity gpu;
  std::optional<ParsedTime> time;
  Sample sample{};
  std::optional<double> edge_c;
  std::optional<double> junction_c;
  std::string unreadable;  // a reading that is neither a number nor marked as missing

  // `name` comes from io::NormalizeName. Unknown names are passed over.
  void Put(std::string_view name, std::string_view text, bool decimal_comma = false);
  static bool Uses(std::string_view name);
};

// 3 from "card3" or "3".
std::optional<int> AmdGpuIndex(std::string_view text);

// Passes rows on with one kind of temperature for the whole file: junction if its first rows have any, else edge.
class AmdRowWriter {
 public:
  AmdRowWriter(io::Input& input, SampleSink& sink) : input_(input), sink_(sink) {}

  void Add(AmdRow row, std::uint64_t line);
  void Flush();

 private:
  void ChooseSensor();

  io::Input& input_;
  SampleSink& sink_;
  std::vector<AmdRow> rows_;
  std::optional<double> AmdRow::*sensor_ = nullptr;
};

}  // namespace gputriage::sources
