#include "ingest/host_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "model/gpu_identity.h"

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
  static const std::regex ending(
      R"(\.(gz|zst|zstd|xz|bz2|tar|tgz|zip|dmesg|dmon|yaml|csv|tsv|txt|log|out|json|jsonl|xml|prom|dat|parquet)(\.\d{1,4})?$)",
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

std::optional<std::regex> Compile(const std::string& pattern) {
  if (pattern.empty()) return std::nullopt;
  try {
    return std::regex(pattern);
  } catch (const std::regex_error&) {
    throw UsageError(
        fmt::format("--host-pattern: {} is not a regular expression. An example: '(gpu[0-9]+)'.", Quoted(pattern)));
  }
}

// gpu01 and gpu01.east both begin gpu01.east.example.org.
bool Begins(const std::string& name, const std::string& longer) {
  return (ToLower(longer) + '.').starts_with(ToLower(name) + '.');
}

}  // namespace

std::string FolderMachine(const std::string& file) {
  std::error_code ignored;
  constexpr int kLevels = 3;  // gpu07/logs/2026-03-01/smi.csv
  fs::path folder = fs::absolute(file, ignored).lexically_normal().parent_path();
  for (int level = 0; level < kLevels; ++level, folder = folder.parent_path()) {
    std::string machine = MachinePart(folder.filename());
    if (!machine.empty()) return machine;
  }
  return "";
}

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
    } else if (!files[i].stated_host.empty()) {
      host = Printable(files[i].stated_host);
    } else if (host.empty() || (folders_with_name[host].size() > 1 && !numbered_fleet)) {
      host = folder_machines[i].empty() ? fs::path(files[i].name).stem().string() : folder_machines[i];
    }
  }
}

std::map<std::string, std::string> UniteHostNames(const std::set<std::string>& names) {
  std::map<std::string, std::vector<std::string>> by_short_name;
  for (const std::string& name : names) by_short_name[ShortHostName(name)].push_back(name);
  std::map<std::string, std::string> united;
  for (auto& [short_name, spellings] : by_short_name) {
    std::set<std::string> longest;  // one for each machine
    for (const std::string& name : spellings) {
      const auto extends = [&](const std::string& other) { return other.size() > name.size() && Begins(name, other); };
      if (std::ranges::none_of(spellings, extends)) longest.insert(ToLower(name));
    }
    std::ranges::stable_sort(spellings, {}, [](const std::string& name) { return name.size(); });
    std::map<std::string, std::string> shortest;  // by the longest
    for (const std::string& name : spellings) {
      const auto fits = [&](const std::string& whole) { return Begins(name, whole); };
      const bool is_clear = std::ranges::count_if(longest, fits) == 1;
      united[name] =
          shortest.try_emplace(is_clear ? *std::ranges::find_if(longest, fits) : ToLower(name), name).first->second;
    }
  }
  return united;
}

void HostRegister::Add(const InputFile& file, const std::string& host_in_file) {
  if (host_in_file.empty()) {
    from_paths_.insert(file.host);
  } else {
    from_data_.insert(host_in_file);
    data_hosts_by_path_host_[file.host].insert(ShortHostName(host_in_file));
    spelling_.try_emplace(ShortHostName(host_in_file), host_in_file);
  }
}

void HostRegister::Add(const telemetry::Fleet& fleet) {
  for (const telemetry::HostDigest& host : fleet) {
    from_data_.insert(host.host);
    if (!host.full_name.empty()) from_data_.insert(host.full_name);
  }
}

std::map<std::string, std::string> HostRegister::Names() const {
  std::set<std::string> all = from_data_;
  all.insert(from_paths_.begin(), from_paths_.end());
  auto names = UniteHostNames(all);
  // node0/ipmi.txt belongs to the machine that node0/dcgm.prom names.
  for (const std::string& host : from_paths_) {
    const auto beside = data_hosts_by_path_host_.find(host);
    if (beside == data_hosts_by_path_host_.end() || beside->second.size() > 1 ||
        spelling_.contains(ShortHostName(host)))
      continue;
    names[host] = names.at(spelling_.at(*beside->second.begin()));
  }
  for (const std::string& host : from_paths_) names[host] = names.at(names.at(host));
  return names;
}

void HostRegister::Rename(telemetry::Fleet& fleet) const {
  const auto names = Names();
  std::map<std::string, std::string> full_names;
  for (const std::string& name : from_data_) {
    std::string& full_name = full_names[names.at(name)];
    if (name.size() > full_name.size()) full_name = name;
  }
  for (telemetry::HostDigest& host : fleet) {
    host.host = names.at(host.full_name.empty() ? host.host : host.full_name);
    host.full_name = full_names.contains(host.host) ? full_names.at(host.host) : host.host;
  }
  std::ranges::stable_sort(fleet, [](const auto& a, const auto& b) { return NaturalLess(a.host, b.host); });
}

}  // namespace gputriage::ingest
