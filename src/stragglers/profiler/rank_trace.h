#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace gputriage::stragglers {

// An index into RankTrace::names. 0 is the empty name.
using NameId = std::uint32_t;

inline constexpr std::int64_t kNoCorrelation = -1;
inline constexpr std::int32_t kNoArguments = -1;

struct ProcessGroup {
  std::string name;
  std::string description;
  std::vector<int> ranks;  // global; empty when the trace does not list them all
  std::optional<int> size;
};

struct ProfilerStep {
  std::int64_t number = 0;
  TimeNs start = 0;
  TimeNs end = 0;
};

// A wait for the next batch of a DataLoader.
struct LoaderCall {
  TimeNs start = 0;
  TimeNs end = 0;
};

// A runtime or driver call that launched GPU work or has "Synchronize" in its name.
struct HostCall {
  TimeNs start = 0;
  TimeNs end = 0;
  std::int64_t correlation = kNoCorrelation;
  NameId name = 0;
  bool synchronises = false;
};

// A kernel, copy or fill.
struct GpuWork {
  TimeNs start = 0;
  TimeNs end = 0;
  std::int64_t correlation = kNoCorrelation;  // of its launch call, which may be missing or shared
  std::int32_t stream = 0;
  std::int32_t arguments = kNoArguments;  // an index into RankTrace::arguments
  NameId name = 0;
  bool is_kernel = false;
  bool is_device_to_host = false;
  bool is_communication = false;
};

struct GlooCollective {
  TimeNs start = 0;
  TimeNs end = 0;
  NameId name = 0;  // "gloo:all_reduce"
  std::int32_t arguments = kNoArguments;
};

struct CollectiveArguments {
  // As written: allreduce, _allgather_base, send. Old traces have only the enqueue's name, such as all_reduce.
  NameId name = 0;
  NameId group = 0;  // a ProcessGroup's name
  std::optional<std::int64_t> sequence;
  std::optional<int> source_rank;
  std::optional<int> destination_rank;
  std::optional<int> group_size;
  std::optional<std::int64_t> input_elements;
};

// What the replays need of one PyTorch profiler file. Events are in start order, and times include the file's base.
struct RankTrace {
  std::string path;
  std::optional<int> rank;  // unset when neither the content nor the file's name gives it
  bool rank_is_from_name = false;
  std::optional<int> world_size;
  std::string backend;
  std::string host;
  std::optional<int> device_index;
  std::string device_model;
  std::optional<TimeNs> base;     // baseTimeNanoseconds, which a cut-off file may have lost
  std::uint64_t lost_events = 0;  // damaged or cut off
  std::vector<ProcessGroup> groups;

  std::vector<ProfilerStep> steps;
  std::vector<LoaderCall> loader_calls;  // in any order
  std::vector<HostCall> host_calls;
  std::vector<GpuWork> gpu_work;
  std::vector<GlooCollective> gloo_collectives;
  std::vector<CollectiveArguments> arguments;
  std::vector<std::string> names{""};
};

}  // namespace gputriage::stragglers
