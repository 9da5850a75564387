#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ingest/input_files.h"
#include "telemetry/digest.h"

namespace gputriage::ingest {

// Sets InputFile::host from the paths: by `pattern` where it matches, else the file's name without words that name a
// sensor or a date, else the folder's. Throws UsageError for a pattern that is not a regular expression.
void NameHosts(std::vector<InputFile>& files, const std::string& pattern);

// The nearest of a file's folders that may name a machine, or nothing.
std::string FolderMachine(const std::string& file);

// Maps each name to the one that stands for its machine. A short and a full name are one machine, unless two different
// full names share the short one.
std::map<std::string, std::string> UniteHostNames(const std::set<std::string>& names);

// Learns which of the names in telemetry, logs and records stand for one machine.
class HostRegister {
 public:
  // `host_in_file` is empty where a telemetry file names none.
  void Add(const InputFile& file, const std::string& host_in_file);
  void Add(const telemetry::Fleet& fleet);
  void Add(const std::string& name, bool from_path) { (from_path ? from_paths_ : from_data_).insert(name); }

  std::map<std::string, std::string> Names() const;
  // Gives each host its united name and its full one, and puts them in order.
  void Rename(telemetry::Fleet& fleet) const;

 private:
  std::set<std::string> from_paths_;
  std::set<std::string> from_data_;
  std::map<std::string, std::set<std::string>> data_hosts_by_path_host_;
  std::map<std::string, std::string> spelling_;  // by short name
};

}  // namespace gputriage::ingest
