#include "cli/products.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "ingest/shard_file.h"
#include "io/parquet.h"

namespace gputriage::cli {
namespace {

namespace fs = std::filesystem;

// Reaches past a page's styles and text to its data.
constexpr std::streamoff kInspectedBytes = 512 << 10;

// As stored: no output is compressed.
std::string ReadEdge(const std::string& path, bool end) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  file.seekg(end ? std::max<std::streamoff>(0, file.tellg() - kInspectedBytes) : 0);
  std::string bytes(kInspectedBytes, '\0');
  bytes.resize(static_cast<std::size_t>(file.read(bytes.data(), kInspectedBytes).gcount()));
  return bytes;
}

// A recording keeps its samples as a tidy CSV, and they are the only copy of a measurement.
bool IsPartOfRecording(const std::string& path) {
  std::error_code absent;
  const fs::path file = fs::canonical(path, absent);
  return file.filename() == "samples.csv" && fs::exists(file.parent_path() / "run.json", absent);
}

bool IsTidyTable(const std::string& path, std::string_view head) {
  if (io::IsParquet(head)) return Contains(ReadEdge(path, true), "tidy_version");  // the columns are named at the end
  const std::string_view header = head.substr(0, head.find('\n'));
  return header.starts_with("time,host,gpu,") && header.ends_with(",tidy_version") && !IsPartOfRecording(path);
}

// A profiler's trace has the same format, and may begin with the same keys.
bool IsTimeline(std::string_view head) {
  constexpr std::string_view kStart = "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n";
  if (!head.starts_with(kStart)) return false;
  head.remove_prefix(kStart.size());
  const std::string_view event = head.substr(0, head.find('\n'));
  return event == "]}" || Contains(event, R"("args":{"name":"recorded: )") ||
         Contains(event, R"("args":{"name":"ideal: )");
}

}  // namespace

std::string_view Name(Product product) {
  switch (product) {
    case Product::kPage:
      return "report page";
    case Product::kTidyTable:
      return "table from convert";
    case Product::kShard:
      return "shard";
    case Product::kHeatModel:
      return "heat model";
    case Product::kServingProfile:
      return "serving profile";
    case Product::kTimeline:
      return "timeline";
  }
  return "";
}

bool Holds(const std::string& path, Product product) {
  const std::string head = ReadEdge(path, false);
  switch (product) {
    case Product::kPage:
      return head.starts_with("<!DOCTYPE html>") &&
             Contains(head, R"(<script type="application/json" id="report-data">)");
    case Product::kTidyTable:
      return IsTidyTable(path, head);
    case Product::kShard:
      return ingest::kShardFormat.detect(head, {});
    case Product::kHeatModel:
      return head.starts_with("# Heat model: the GPU with the median resistance");
    case Product::kServingProfile:
      return head.starts_with("# Latency and power against clock, from gputriage calibrate.");
    case Product::kTimeline:
      return IsTimeline(head);
  }
  return false;
}

}  // namespace gputriage::cli
