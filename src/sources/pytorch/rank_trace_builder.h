#pragma once

#include <map>
#include <unordered_map>

#include "sources/pytorch/trace_event.h"

namespace gputriage::sources {

// Gathers a file's events, in any order, into a RankTrace.
class RankTraceBuilder {
 public:
  explicit RankTraceBuilder(std::vector<std::string> extra_comm_patterns);

  void Add(const EventBatch& batch);
  std::size_t DevicesWithKernels() const { return kernels_by_device_.size(); }
  // Sorts the events, drops calls that launched nothing, and gives kernels the arguments that only the host recorded.
  stragglers::RankTrace Finish();

 private:
  struct NameTraits {
    bool is_communication = false;
    bool is_device_to_host = false;
    bool synchronises = false;
  };
  // A stretch of host time in which a collective was launched.
  struct LaunchSpan {
    TimeNs start = 0;
    TimeNs end = 0;
    stragglers::CollectiveArguments arguments;
  };

  stragglers::NameId Intern(std::string_view name);
  stragglers::CollectiveArguments Intern(const EventArguments& arguments);
  std::int32_t Store(const stragglers::CollectiveArguments& arguments);
  void Add(const TraceEvent& event, const EventArguments* arguments);
  void AddGpuWork(const TraceEvent& event, const EventArguments* arguments);
  void DropIdleCalls();
  void DescribeKernels();
  void DescribeKernel(stragglers::GpuWork& kernel, TimeNs launch);

  std::vector<std::string> comm_patterns_;
  stragglers::RankTrace trace_;
  std::deque<std::string> names_;  // a deque, because `name_ids_` points into it
  std::unordered_map<std::string_view, stragglers::NameId> name_ids_;
  std::vector<NameTraits> traits_;
  std::map<stragglers::NameId, stragglers::ProcessGroup> groups_;
  std::map<int, std::size_t> kernels_by_device_;
  std::vector<LaunchSpan> descriptions_;  // record_param_comms
  std::vector<LaunchSpan> enqueues_;      // nccl:all_reduce and the like
};

}  // namespace gputriage::sources
