#include "demo/dcgm_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace gputriage::demo {
namespace {

constexpr TimeNs kScrapeIntervalNs = 30 * kNsPerSecond;

struct Field {
  std::string_view name;
  std::string_view type;
  std::string_view help;
  double (*value)(const Node&, const Reading&);
};

template <auto Member>
double Read(const Node& /*node*/, const Reading& reading) {
  return std::round(static_cast<double>(reading.*Member) * 1000) / 1000;
}

constexpr std::array<Field, 10> kFields = {{
    {"DCGM_FI_DEV_SM_CLOCK", "gauge", "SM clock frequency (in MHz).", Read<&Reading::sm_clock_mhz>},
    {"DCGM_FI_DEV_MEMORY_TEMP", "gauge", "Memory temperature (in C).", Read<&Reading::mem_temp_c>},
    {"DCGM_FI_DEV_GPU_TEMP", "gauge", "GPU temperature (in C).", Read<&Reading::temp_c>},
    {"DCGM_FI_DEV_GPU_MAX_OP_TEMP", "gauge", "Maximum operating temperature (in C).",
     [](const Node&, const Reading&) { return kMaxOperatingTempC + 2.0; }},
    {"DCGM_FI_DEV_POWER_USAGE", "gauge", "Power draw (in W).", Read<&Reading::power_w>},
    {"DCGM_FI_DEV_ENFORCED_POWER_LIMIT", "gauge", "Enforced power limit (in W).",
     [](const Node& node, const Reading&) { return node.power_limit_w; }},
    {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "counter", "Total energy consumption since boot (in mJ).",
     Read<&Reading::energy_mj>},
    {"DCGM_FI_DEV_GPU_UTIL", "gauge", "GPU utilization (in %).", Read<&Reading::util_pct>},
    {"DCGM_FI_DEV_FB_USED", "gauge", "Framebuffer memory used (in MiB).", Read<&Reading::mem_used_mib>},
    {"DCGM_FI_DEV_CLOCKS_EVENT_REASONS", "gauge", "Clock event reasons (a bit mask).", Read<&Reading::reasons>},
}};

bool IsScraped(const Round& round) { return round.time % kScrapeIntervalNs == 0; }

// `pattern` lays out one name and its value. The scenario's text holds nothing that needs an escape.
std::string Labels(const Node& node, const Gpu& gpu, std::string_view pattern) {
  const std::array<std::pair<std::string_view, std::string>, 6> labels = {{
      {"gpu", std::to_string(gpu.index)},
      {"UUID", gpu.uuid},
      {"pci_bus_id", gpu.pci},
      {"device", fmt::format("nvidia{}", gpu.index)},
      {"modelName", std::string(kGpuModel)},
      {"Hostname", node.host},
  }};
  std::vector<std::string> parts;
  parts.reserve(labels.size());
  for (const auto& [name, value] : labels) parts.push_back(fmt::vformat(pattern, fmt::make_format_args(name, value)));
  return Join(parts, ",");
}

// A series ends where its labels change. Prometheus gives `pod` to the exporter, and renames the exporter's own labels.
void AddRangeSeries(const NodeLog& log, std::size_t position, const Field& field, std::vector<std::string>& series) {
  const Node& node = *log.node;
  std::vector<std::pair<const Job*, std::vector<std::string>>> points_by_pod;
  for (const Round& round : log.rounds) {
    if (!IsScraped(round)) continue;
    const Reading& reading = round.gpus[position];
    auto own = std::ranges::find_if(points_by_pod, [&](const auto& entry) { return entry.first == reading.pod; });
    if (own == points_by_pod.end()) own = points_by_pod.insert(own, {reading.pod, {}});
    own->second.push_back(fmt::format(R"([{},"{}"])", round.time / kNsPerSecond, field.value(node, reading)));
  }
  for (const auto& [pod, points] : points_by_pod) {
    std::string labels = Labels(node, node.gpus[position], R"("{}":"{}")");
    if (node.in_kubernetes) labels += R"(,"namespace":"gpu-operator","pod":"nvidia-dcgm-exporter-7xq2m")";
    if (pod != nullptr) {
      labels += fmt::format(R"(,"exported_container":"main","exported_namespace":"{}","exported_pod":"{}")",
                            pod->name_space, pod->name);
    }
    series.push_back(
        fmt::format(R"({{"metric":{{"__name__":"{}",{},"instance":"{}:9400","job":"dcgm"}},"values":[{}]}})",
                    field.name, labels, node.host, Join(points, ",")));
  }
}

std::string PodLabels(const Job* pod) {
  return pod == nullptr ? "" : fmt::format(R"(,container="main",namespace="{}",pod="{}")", pod->name_space, pod->name);
}

}  // namespace

std::string DcgmExporterScrapes(const NodeLog& log) {
  const Node& node = *log.node;
  std::vector<std::string> labels;
  labels.reserve(node.gpus.size());
  for (const Gpu& gpu : node.gpus) labels.push_back(Labels(node, gpu, R"({}="{}")"));

  std::string text;
  for (const Round& round : log.rounds) {
    if (!IsScraped(round)) continue;
    const TimeNs time_ms = round.time / 1'000'000;
    for (const Field& field : kFields) {
      text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", field.name, field.help, field.type);
      for (std::size_t i = 0; i < labels.size(); ++i) {
        text += fmt::format("{}{{{}{}}} {} {}\n", field.name, labels[i], PodLabels(round.gpus[i].pod),
                            field.value(node, round.gpus[i]), time_ms);
      }
    }
  }
  return text;
}

std::string PrometheusRangeJson(const std::vector<const NodeLog*>& logs) {
  std::vector<std::string> series;
  for (const Field& field : kFields) {
    for (const NodeLog* log : logs) {
      for (std::size_t i = 0; i < log->node->gpus.size(); ++i) AddRangeSeries(*log, i, field, series);
    }
  }
  return R"({"status":"success","data":{"resultType":"matrix","result":[)" + Join(series, ",") + "]}}\n";
}

}  // namespace gputriage::demo
