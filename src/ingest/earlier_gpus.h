#pragma once

#include <map>
#include <string>
#include <vector>

#include "ingest/read_account.h"
#include "telemetry/digest.h"

namespace gputriage::ingest {

// The GPUs that the files show before --since, by host.
class EarlierGpus {
 public:
  void Add(const std::string& host, const telemetry::EarlierGpu& gpu);

  // Tells each host which of its GPUs have had no reading since, and `account` which whole hosts have had none.
  // `names` leads to the names in `fleet`.
  void FindVanished(const std::map<std::string, std::string>& names, TimeNs since, telemetry::Fleet& fleet,
                    ReadAccount& account) const;

 private:
  std::map<std::string, std::vector<telemetry::EarlierGpu>> by_host_;
};

}  // namespace gputriage::ingest
