#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "devices/http_client.h"
#include "ingest/input_files.h"
#include "ingest/prometheus_silences.h"
#include "ingest/shard_plan.h"

namespace gputriage::ingest {

inline constexpr std::string_view kServerFormat = "prometheus";

struct PrometheusSource {
  devices::Url server;
  devices::HttpOptions http;
  std::vector<std::string> matchers;  // each in PromQL, already quoted
  TimeNs since = 0;
  TimeNs until = 0;
  TimeNs step_ns = 0;                                       // whole seconds
  std::optional<ShardId> shard;                             // only its hosts are read, and only a whole answer will do
  std::function<void(double)> on_progress = [](double) {};  // told the share of the queries that is done
};

// Stands for the server among the input files. Nothing is asked of it until it is read.
InputFile PrometheusInput(PrometheusSource source, const io::ReadOptions& options);
inline bool IsServer(const InputFile& file) { return file.format->name == kServerFormat; }
const PrometheusSource& ServerOf(const InputFile& server);
void ReadOnlyShard(const InputFile& server, ShardId shard);
// Of a server that has been read.
const ServerSilences& SilencesOf(const InputFile& server);

// The parts of its window for which a server that has been read had no readings, as noun phrases, where they are large
// enough that finding nothing proves nothing. None for a file.
std::vector<std::string> EmptyStretches(const InputFile& file);

}  // namespace gputriage::ingest
