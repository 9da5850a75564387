#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// Sets InputFile::host from the paths: by `pattern` where it matches, else the file's name without words that name a
// sensor or a date, else the folder's. Throws UsageError for a pattern that is not a regular expression.
void NameHosts(std::vector<InputFile>& files, const std::string& pattern);

// Maps each name to the one that stands for its machine. A short and a full name are one machine, unless two different
// full names share the short one.
std::map<std::string, std::string> UniteHostNames(const std::set<std::string>& names);

}  // namespace gputriage::ingest
