#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace gputriage::cli {

struct Flag {
  std::string name;        // "--since"
  std::string value_name;  // empty for a switch
  std::string help;
  bool repeatable = false;
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

// A parsed command line. The getters throw UsageError, naming the flag, for a value of the wrong kind.
struct Arguments {
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>> flags;

  bool Has(const std::string& flag) const { return flags.contains(flag); }
  std::vector<std::string> Texts(const std::string& flag) const;
  std::vector<std::string> List(const std::string& flag) const;  // a,b,c
  std::optional<std::string> Text(const std::string& flag) const;
  std::optional<std::string> Choice(const std::string& flag, const std::vector<std::string>& choices) const;
  std::optional<double> Number(const std::string& flag, double lowest, double highest) const;
  std::optional<std::int64_t> Integer(const std::string& flag, std::int64_t lowest, std::int64_t highest) const;
  std::optional<double> DurationS(const std::string& flag) const;          // zero or more
  std::optional<double> PositiveDurationS(const std::string& flag) const;  // more than zero
};

// One command. Parsing and help are derived from this description.
struct Command {
  std::string name;
  std::string summary;
  std::string operands;  // "PATH..." needs one or more, "[PATH...]" allows none, "" takes none
  std::vector<std::string> examples;
  std::vector<FlagGroup> flag_groups;
  int (*run)(const Arguments& arguments);  // returns the exit status
};

}  // namespace gputriage::cli
