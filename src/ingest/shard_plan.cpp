#include "ingest/shard_plan.h"

#include <map>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/parallel.h"
#include "ingest/prometheus_input.h"
#include "telemetry/sample_router.h"

namespace gputriage::ingest {
namespace {

// The short name of the first host in the data: empty where the data names none, nothing where there is no sample.
std::optional<std::string> FirstHost(const InputFile& file) {
  if (IsServer(file)) return std::nullopt;  // it has every host
  struct Found : std::exception {};
  std::optional<std::string> first;
  io::Input input = file.Open();
  telemetry::DeviceTable devices;
  const auto stop = [&](std::string_view host, bool) -> std::optional<telemetry::Placement> {
    if (!first) first = ShortHostName(file.HostCalled(host));
    throw Found();
  };
  telemetry::SampleRouter router(input, devices, stop, [](auto) {});
  try {
    file.format->telemetry->read(input, router);
  } catch (const Found&) {
    return first;
  } catch (const InputError&) {
    return std::nullopt;  // reported when the file is read in earnest
  }
  return first;
}

}  // namespace

std::uint64_t StableHash(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

bool ShardId::Holds(std::string_view host) const {
  // FNV's low bits depend only on the low bits of each byte.
  const std::uint64_t hash = StableHash(ShortHostName(host));
  return (hash ^ hash >> 32) % count == number - 1;
}

std::vector<FileShare> PlanShard(const std::vector<InputFile>& files, ShardId shard) {
  std::vector<std::optional<std::string>> first_hosts(files.size());
  ParallelFor(files.size(), [&](std::size_t i) { first_hosts[i] = FirstHost(files[i]); });
  std::set<std::string> data_hosts;
  std::map<std::string, std::set<std::string>> data_hosts_by_path_host;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string host = first_hosts[i].value_or("");
    if (host.empty()) continue;
    data_hosts.insert(host);
    data_hosts_by_path_host[files[i].host].insert(host);
  }
  std::vector<FileShare> shares;
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::string host = ShortHostName(files[i].host);
    if (first_hosts[i] != "" && first_hosts[i] != host) {
      shares.push_back(FileShare::kSomeHosts);
      continue;
    }
    // node0/ipmi.txt goes where the machine that node0/dcgm.prom names goes.
    const auto& beside = data_hosts_by_path_host[files[i].host];
    if (beside.size() == 1 && !data_hosts.contains(host)) host = *beside.begin();
    shares.push_back(shard.Holds(host) ? FileShare::kWhole : FileShare::kNone);
  }
  return shares;
}

}  // namespace gputriage::ingest
