#include "ingest/host_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <regex>

#include "base/error.h"
#include "model/gpu_identity.h"
#include "base/text.h"

namespace gputriage::ingest {
namespace {

namespace fs = std::filesystem;

// What is left of a file's or folder's name once endings, dates and sensors' names are gone. May be empty.
std::string MachinePart(std::string name) {
  const std::string sensor =
      "(nvidia|nvml|smi|dmon|dcgmi?|exporter|bmc|ipmi|ipmitool|dcmi|sdr|sensors?|redfish|rocm|amd|gpus?|power|temps?|"
      "temperatures?|thermal|telemetry|metrics|scrapes?|prom|prometheus|logs?|kern|kernel|syslog|dmesg|journal|"
      "messages|"
      "samples|data|wandb|events)";
  const std::string date = R"(20\d\d[-_]?[01]\d[-_]?[0-3]\d([-_T]?\d\d([-_:]?\d\d){0,2}Z?)?)";
  static const std::regex ending(R"(\.(gz|zst|zstd|csv|tsv|txt|log|out|json|jsonl|xml|prom|dat|parquet)(\.\d{1,4})?$)",
                                 std::regex::icase);
  static const std::regex trailing("(^|[-_. ])(" + sensor + "|" + date + R"()(\.\d{1,4})?$)", std::regex::icase);
  static const std::regex leading("^((nvidia[-_])?smi|dmon|dcgmi?|bmc|ipmi|dmesg|syslog|" + date + ")[-_. ]",
                                  std::regex::icase);
  static const std::regex copy(R"(^copy of |( \(\d+\)|( -)? copy( \d+)?|~|\.(bak|old|orig))$)", std::regex::icase);
  for (std::size_t before = 0; before != name.size();) {
    before = name.size();
    for (const std::regex* part : {&copy, &ending, &trailing, &leading}) name = std::regex_replace(name, *part, "");
  }
  return name;
}

std::string FolderMachine(const fs::path& file) {
  std::error_code ignored;
  constexpr int kLevels = 3;  // gpu07/logs/2026-03-01/smi.csv
  fs::path folder = fs::absolute(file, ignored).lexically_normal().parent_path();
  for (int level = 0; level < kLevels; ++level, folder = folder.parent_path()) {
    std::string machine = MachinePart(folder.filename());
    if (!machine.empty()) return machine;
  }
  return "";
}

std::optional<std::regex> Compile(const std::string& pattern) {
  if (pattern.empty()) return std::nullopt;
  try {
    return std::regex(pattern);
  } catch (const std::regex_error&) {
    throw UsageError(
        fmt::format("--host-pattern: {} is not a regular expression. An example: '(gpu[0-9]+)'.", Quoted(pattern)));
  }
}

}  // namespace

void NameHosts(std::vector<InputFile>& files, const std::string& pattern) {
  const std::optional<std::regex> stated = Compile(pattern);
  std::vector<std::string> folder_machines;
  std::map<std::string, std::set<std::string>> folders_with_name;
  std::map<std::string, std::set<std::string>> names_in_folder;
  for (InputFile& file : files) {
    file.host = file.from_pipe ? "stdin" : MachinePart(fs::path(file.name).filename());
    folder_machines.push_back(file.from_pipe ? file.host : FolderMachine(file.name));
    folders_with_name[file.host].insert(folder_machines.back());
    if (!file.host.empty()) names_in_folder[folder_machines.back()].insert(file.host);
  }
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::string& host = files[i].host;
    // before/gpu07.csv beside before/gpu08.csv names machines, even though after/ has the same names.
    const auto& siblings = names_in_folder[folder_machines[i]];
    const bool numbered_fleet = siblings.size() > 1 && std::any_of(host.begin(), host.end(), IsDigit);
    std::smatch match;
    if (stated && std::regex_search(files[i].name, match, *stated) && match.length(match.size() > 1 ? 1 : 0) > 0) {
      host = match.str(match.size() > 1 ? 1 : 0);
    } else if (host.empty() || (folders_with_name[host].size() > 1 && !numbered_fleet)) {
      host = folder_machines[i].empty() ? fs::path(files[i].name).stem().string() : folder_machines[i];
    }
  }
}

std::map<std::string, std::string> UniteHostNames(const std::set<std::string>& names) {
  std::map<std::string, std::vector<std::string>> by_short_name;
  for (const std::string& name : names) by_short_name[ShortHostName(name)].push_back(name);
  std::map<std::string, std::string> united;
  for (const auto& [short_name, spellings] : by_short_name) {
    std::set<std::string> full_names;
    for (const std::string& name : spellings) {
      if (name.size() > short_name.size()) full_names.insert(ToLower(name));
    }
    const std::string& shortest = *std::min_element(spellings.begin(), spellings.end(),
                                                    [](const auto& a, const auto& b) { return a.size() < b.size(); });
    for (const std::string& name : spellings) united[name] = full_names.size() > 1 ? name : shortest;
  }
  return united;
}

}  // namespace gputriage::ingest
