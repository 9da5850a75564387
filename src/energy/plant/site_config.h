#pragma once

#include <string>
#include <vector>

#include "energy/plant/site.h"
#include "io/toml_config.h"

namespace gputriage::plant {

// The top-level keys and tables of site.toml that ReadSite reads.
std::vector<std::string> SiteTableNames();

// Files that `root` names are looked for from `folder`. Throws InputError.
Site ReadSite(const io::ConfigTable& root, const std::string& folder);

}  // namespace gputriage::plant
