#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "energy/serving/profile.h"

namespace gputriage::serving {

std::vector<std::string> BuiltInProfileNames();
// A built-in profile or a TOML file. Throws InputError.
Profile LoadProfile(const std::string& name_or_path);

// What a parameter describes, and so which measurements can fit it.
enum class Role { kTime, kIdlePower, kBusyPower, kSetting };

struct Parameter {
  std::string_view key;
  double Profile::*member;
  Role role;
  double low;
  double high;
};

std::span<const Parameter> ProfileParameters();

// The file that LoadProfile reads. Parameters whose keys are not in `fitted` are marked as assumed.
std::string ProfileFileText(const Profile& profile, const std::vector<std::string>& fitted);

}  // namespace gputriage::serving
