#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "io/number.h"
#include "io/table.h"
#include "model/serial_number.h"
#include "sources/formats.h"
#include "sources/nvidia_smi/readings.h"
#include "sources/patterns.h"
#include "sources/round_clock.h"

// What nvidia-smi prints for people: its table, and the long listing of -q. Either may be repeated, as -l does.
namespace gputriage::sources {
namespace {

// Gathers the GPUs of one printing.
class Printing {
 public:
  Printing(io::Input& input, SampleSink& sink) : input_(input), sink_(sink) {}

  void Start(std::optional<ParsedTime> time) {
    time_ = time;
    ++round_;
  }

  void Add(const GpuIdentity& gpu, Sample sample) {
    sample.device = sink_.Gpu("", gpu);
    SetTime(sample, time_, round_);
    sink_.AddOne(sample);
    input_.CountRecords();
  }

  // The line that takes the place of a GPU which the driver cannot reach.
  bool TakeLostGpu(std::string_view line) {
    static const Pattern lost(
        R"(Unable to determine the device handle for (?i:GPU) ?(?:(\d+): )?([0-9A-Fa-f]+:\S+\.\d))");
    const Groups found = lost.Find(line);
    if (!found) return false;
    Sample sample{};
    sample.Set(Metric::kErrorState, 1);
    Add({.index = AsGpuIndex(io::ParseInteger(found[1])), .pci = NormalizePci(found[2])}, sample);
    return true;
  }

 private:
  io::Input& input_;
  SampleSink& sink_;
  std::optional<ParsedTime> time_;
  TimeNs round_ = 0;
};

bool IsTable(std::string_view head, const io::ReadOptions& /*options*/) {
  return Contains(head, "| NVIDIA-SMI ") || Contains(head.substr(0, 1024), "Unable to determine the device handle for");
}

// `rows` are a GPU's two lines. Widths differ between drivers, so cells are found by their form.
Sample TableReadings(const std::string& rows, std::string_view ecc) {
  static const Pattern temp(R"(\s(\d+)C\s)");
  static const Pattern power(R"((?:(\d+)W|\S+) +/ +(\d+)W)");
  static const Pattern memory(R"((\d+)MiB +/ +(\d+)MiB)");
  static const Pattern util(R"(\| +(\d+)% +[A-Za-z][^|]*\|\s*$)");
  Sample sample{};
  const auto set = [&](Metric metric, std::string_view text) {
    if (const auto value = io::ParseNumber(text)) sample.Set(metric, *value);
  };
  set(Metric::kTempC, temp.Find(rows)[1]);
  set(Metric::kPowerW, power.Find(rows)[1]);
  set(Metric::kPowerLimitW, power.Find(rows)[2]);
  set(Metric::kMemUsedMib, memory.Find(rows)[1]);
  set(Metric::kMemTotalMib, memory.Find(rows)[2]);
  set(Metric::kUtilPct, util.Find(rows)[1]);
  set(Metric::kEccUncorrected, ecc);
  // A fan or a power sensor alone may fail to answer on a GPU that works.
  const bool has_failed = Contains(rows, "ERR!") && (!sample.Has(Metric::kTempC) || ecc == "ERR!");
  sample.Set(Metric::kErrorState, has_failed ? 1 : 0);
  return sample;
}

void ReadTable(io::Input& input, SampleSink& sink) {
  static const Pattern first_row(
      R"(\| +(\d+) +(\S.*?) +(?:On|Off|TCC|WDDM|N/A|ERR!) *\| *(\S+:\S+\.\d)[^|]*\| *(\S*) *\|)");
  Printing printing(input, sink);
  std::optional<ParsedTime> last_time;
  constexpr int kMostOtherLines = 6;
  int other_lines = 0;
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    if (printing.TakeLostGpu(line)) continue;
    if (Contains(line, "| NVIDIA-SMI ")) printing.Start(std::exchange(last_time, std::nullopt));
    if (const auto time = Contains(line, ":") ? ParseTime(Trim(line)) : std::nullopt) last_time = time;
    std::string rows(line);
    const Groups first = first_row.Find(rows);
    // A job's output often starts with this table, and says nothing good of the rest.
    if (line.find_first_of("|+") == std::string_view::npos && !Trim(line).empty() && !last_time &&
        ++other_lines == kMostOtherLines)
      input.Skip("text that is not nvidia-smi's", lines.LineNumber(), line);
    if (!first) continue;
    const GpuIdentity gpu{.index = AsGpuIndex(first.Whole(1)),
                          .pci = NormalizePci(first[3]),
                          .model = std::string(first[2] == "ERR!" ? "" : first[2])};
    const std::string ecc(first[4]);
    if (lines.Next(line) && Trim(line).ends_with('|')) {
      printing.Add(gpu, TableReadings(rows.append(line), ecc));
    } else {
      input.Skip("a GPU's rows are cut short", lines.LineNumber(), rows);
    }
  }
}

bool IsListing(std::string_view head, const io::ReadOptions& /*options*/) {
  static const Pattern block(R"((?m)^GPU [0-9A-Fa-f]+:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d\s*\n\s+\w)");
  return Contains(head, "=NVSMI LOG=") || (Contains(head, "Product Name") && block.Find(head));
}

class QueryReader {
 public:
  QueryReader(io::Input& input, SampleSink& sink) : printing_(input, sink) {}

  void Take(std::string_view line) {
    const std::string_view text = Trim(line);
    if (text.empty() || printing_.TakeLostGpu(line)) return;
    const std::size_t colon = std::min(text.find(" : "), text.size());
    const std::string key = io::NormalizeName(text.substr(0, colon));
    const std::string_view value = Trim(text.substr(std::min(colon + 3, text.size())));
    if (key == "timestamp" && !IsBlank(line[0])) {
      Finish();
      printing_.Start(ParseTime(value));
    } else if (key == "attached_gpus") {
      attached_ = io::ParseInteger(value);
    } else if (text.starts_with("GPU ") && !NormalizePci(text.substr(4)).empty()) {
      blocks_.push_back({{"pci", NormalizePci(text.substr(4))}});
      path_.clear();
    } else if (!blocks_.empty()) {
      const auto indent = static_cast<std::size_t>(text.data() - line.data());
      while (!path_.empty() && path_.back().first >= indent) path_.pop_back();
      path_.emplace_back(indent, path_.empty() ? key : path_.back().second + "/" + key);
      blocks_.back().emplace(path_.back().second, value);
    }
  }

  void Finish() {
    // The listing has no indexes. Position gives them only where every GPU is in it.
    const bool is_whole = attached_ == std::ssize(blocks_);
    int position = 0;
    for (const Block& block : std::exchange(blocks_, {})) {
      const auto text_at = [&](std::string_view path) {
        const auto found = block.find(path);
        return found == block.end() ? std::string_view() : std::string_view(found->second);
      };
      printing_.Add({.index = is_whole ? std::optional(position++) : std::nullopt,
                     .uuid = NormalizeUuid(text_at("gpu_uuid")),
                     .pci = std::string(text_at("pci")),
                     .model = std::string(text_at("product_name")),
                     .serial = NormalizeSerial(text_at("serial_number"))},
                    WithStates(block, ReadingsAt(text_at)));
    }
  }

 private:
  using Block = std::map<std::string, std::string, std::less<>>;

  static Sample WithStates(const Block& block, Sample sample) {
    bool has_failed = false;
    for (const auto& [path, value] : block) {
      const std::string name = path.substr(path.rfind('/') + 1);
      if (path.starts_with("clocks_event_reasons/") || path.starts_with("clocks_throttle_reasons/"))
        SetReason(name == "idle" ? "gpu_idle" : name, value, sample);
      has_failed = has_failed || value == "GPU requires reset" || value == "GPU is lost" ||
                   (name == "gpu_current_temp" && value == "Unknown Error");
    }
    sample.Set(Metric::kErrorState, has_failed ? 1 : 0);
    return sample;
  }

  Printing printing_;
  std::optional<std::int64_t> attached_;
  std::vector<Block> blocks_;
  std::vector<std::pair<std::size_t, std::string>> path_;  // with the indent of each step
};

void ReadListing(io::Input& input, SampleSink& sink) {
  QueryReader reader(input, sink);
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) reader.Take(line);
  reader.Finish();
}

}  // namespace

const Format kNvidiaSmiTable{"nvidia-smi-table", IsTable, ReadTable};
const Format kNvidiaSmiListing{"nvidia-smi-q", IsListing, ReadListing};

}  // namespace gputriage::sources
