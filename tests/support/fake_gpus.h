#pragma once

#include <string>
#include <vector>

#include "support/locations.h"

namespace gputriage::test {

inline std::string FakesFolder() { return ProgramPath().substr(0, ProgramPath().rfind('/')) + "/tests/fakes"; }

// The environment in which the program finds the fake GPU libraries. fakes/nvml_settings.h lists the settings.
inline std::vector<std::string> FakeGpus(const std::string& settings = "") {
  return {"LD_LIBRARY_PATH=" + FakesFolder(), "FAKE_NVML=" + settings};
}

}  // namespace gputriage::test
