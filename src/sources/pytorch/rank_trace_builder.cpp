#include "sources/pytorch/rank_trace_builder.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "io/number.h"
#include "stragglers/rank_text.h"

namespace gputriage::sources {
namespace {

using stragglers::CollectiveArguments;
using stragglers::GpuWork;

std::vector<int> RanksOf(const EventArguments& arguments) {
  std::vector<int> ranks = stragglers::ParseRankList(arguments.ranks);
  const std::int64_t stride = arguments.rank_stride.value_or(0);
  const std::int64_t size = arguments.numbers.group_size.value_or(0);
  if (!ranks.empty() || !arguments.first_rank || stride == 0) return ranks;
  if (*arguments.first_rank + stride * (size - 1) >= static_cast<std::int64_t>(kMaxGpus)) return ranks;
  for (std::int64_t at = 0; at < size; ++at) ranks.push_back(static_cast<int>(*arguments.first_rank + at * stride));
  return ranks;
}

template <typename Event>
void SortByStart(std::vector<Event>& events) {
  if (!std::ranges::is_sorted(events, {}, &Event::start)) std::ranges::stable_sort(events, {}, &Event::start);
}

// Nothing when two spans hold the time, as when two threads launch at once.
template <typename Span>
const CollectiveArguments* ArgumentsAt(const std::vector<Span>& spans, TimeNs time) {
  const auto after = static_cast<std::size_t>(std::ranges::upper_bound(spans, time, {}, &Span::start) - spans.begin());
  if (after == 0 || spans[after - 1].end < time) return nullptr;
  return after > 1 && spans[after - 2].end > time ? nullptr : &spans[after - 1].arguments;
}

}  // namespace

RankTraceBuilder::RankTraceBuilder(std::vector<std::string> extra_comm_patterns)
    : comm_patterns_(std::move(extra_comm_patterns)) {
  std::erase(comm_patterns_, "");
  comm_patterns_.insert(comm_patterns_.end(), {"ncclKernel", "ncclDevKernel", "rcclGenericKernel", "mscclKernel",
                                               "cross_device_reduce", "ncclSymDevKernel", "ncclSymkDevKernel"});
  Intern(std::string_view());
}

stragglers::NameId RankTraceBuilder::Intern(std::string_view name) {
  if (const auto found = name_ids_.find(name); found != name_ids_.end()) return found->second;
  const auto id = static_cast<stragglers::NameId>(names_.size());
  name_ids_.emplace(names_.emplace_back(name), id);
  const bool communicates = std::ranges::any_of(comm_patterns_, [&](const auto& part) { return Contains(name, part); });
  traits_.push_back(
      {communicates, Contains(name, "DtoH") || Contains(name, "DeviceToHost"), Contains(name, "Synchronize")});
  return id;
}

CollectiveArguments RankTraceBuilder::Intern(const EventArguments& arguments) {
  CollectiveArguments interned = arguments.numbers;
  interned.name = Intern(arguments.name);
  interned.group = Intern(arguments.group);
  if (interned.group != 0) {
    stragglers::ProcessGroup& group = groups_[interned.group];
    if (group.name.empty()) group.name = arguments.group;
    if (group.description.empty()) group.description = arguments.description;
    if (group.ranks.empty()) group.ranks = RanksOf(arguments);
    if (!group.size) group.size = interned.group_size;
  }
  return interned;
}

std::int32_t RankTraceBuilder::Store(const CollectiveArguments& arguments) {
  trace_.arguments.push_back(arguments);
  return static_cast<std::int32_t>(trace_.arguments.size() - 1);
}

void RankTraceBuilder::Add(const EventBatch& batch) {
  for (const TraceEvent& event : batch.events) {
    Add(event, event.arguments == stragglers::kNoArguments
                   ? nullptr
                   : &batch.arguments[static_cast<std::size_t>(event.arguments)]);
  }
}

void RankTraceBuilder::Add(const TraceEvent& event, const EventArguments* arguments) {
  switch (event.kind) {
    case TraceEventKind::kStep:
      if (const auto number = io::ParseInteger(event.name.substr(event.name.find('#') + 1))) {
        trace_.steps.push_back({*number, event.start, event.end});
      }
      break;
    case TraceEventKind::kHostCall: {
      const stragglers::NameId name = Intern(event.name);
      trace_.host_calls.push_back({event.start, event.end, event.correlation, name, traits_[name].synchronises});
      break;
    }
    case TraceEventKind::kKernel:
    case TraceEventKind::kCopyOrFill:
      AddGpuWork(event, arguments);
      break;
    case TraceEventKind::kGloo:
      trace_.gloo_collectives.push_back({event.start, event.end, Intern(event.name),
                                         arguments != nullptr ? Store(Intern(*arguments)) : stragglers::kNoArguments});
      break;
    case TraceEventKind::kLoader:
      trace_.loader_calls.push_back({event.start, event.end});
      break;
    case TraceEventKind::kEnqueue:
      enqueues_.push_back({event.start, event.end, {}});
      enqueues_.back().arguments.name = Intern(event.name.substr(event.name.find(':') + 1));
      break;
    case TraceEventKind::kDescription:
      if (arguments != nullptr && arguments->name != "wait") {
        descriptions_.push_back({event.start, event.end, Intern(*arguments)});
      }
      break;
  }
}

void RankTraceBuilder::AddGpuWork(const TraceEvent& event, const EventArguments* arguments) {
  GpuWork& work = trace_.gpu_work.emplace_back();
  work.start = event.start;
  work.end = event.end;
  work.correlation = event.correlation;
  work.stream = event.stream.value_or(0);
  work.name = Intern(event.name);
  work.is_kernel = event.kind == TraceEventKind::kKernel;
  work.is_device_to_host = !work.is_kernel && traits_[work.name].is_device_to_host;
  work.is_communication = work.is_kernel && traits_[work.name].is_communication;
  if (work.is_communication && arguments != nullptr) work.arguments = Store(Intern(*arguments));
  if (work.is_kernel && event.device) ++kernels_by_device_[*event.device];
}

void RankTraceBuilder::DropIdleCalls() {
  std::vector<std::int64_t> launched;
  launched.reserve(trace_.gpu_work.size());
  for (const GpuWork& work : trace_.gpu_work) {
    if (work.correlation != stragglers::kNoCorrelation) launched.push_back(work.correlation);
  }
  if (!std::ranges::is_sorted(launched)) std::ranges::sort(launched);
  std::erase_if(trace_.host_calls, [&](const stragglers::HostCall& call) {
    return !call.synchronises && !std::ranges::binary_search(launched, call.correlation);
  });
}

void RankTraceBuilder::DescribeKernels() {
  SortByStart(descriptions_);
  SortByStart(enqueues_);
  std::unordered_multimap<std::int64_t, GpuWork*> kernels;
  for (GpuWork& work : trace_.gpu_work) {
    if (work.is_communication && work.correlation != stragglers::kNoCorrelation)
      kernels.emplace(work.correlation, &work);
  }
  for (const stragglers::HostCall& call : trace_.host_calls) {
    const auto [first, last] = kernels.equal_range(call.correlation);
    for (auto kernel = first; kernel != last; ++kernel) DescribeKernel(*kernel->second, call.start);
    kernels.erase(first, last);
  }
}

void RankTraceBuilder::DescribeKernel(GpuWork& kernel, TimeNs launch) {
  const CollectiveArguments* host = ArgumentsAt(descriptions_, launch);
  if (host == nullptr) host = ArgumentsAt(enqueues_, launch);
  if (host == nullptr) return;
  if (kernel.arguments == stragglers::kNoArguments) {
    kernel.arguments = Store(*host);
    return;
  }
  CollectiveArguments& own = trace_.arguments[static_cast<std::size_t>(kernel.arguments)];
  if (own.name != host->name) return;
  if (own.group == 0) own.group = host->group;
  if (!own.sequence) own.sequence = host->sequence;
  if (!own.source_rank) own.source_rank = host->source_rank;
  if (!own.destination_rank) own.destination_rank = host->destination_rank;
}

stragglers::RankTrace RankTraceBuilder::Finish() {
  SortByStart(trace_.gpu_work);
  DropIdleCalls();
  SortByStart(trace_.host_calls);
  SortByStart(trace_.steps);
  SortByStart(trace_.gloo_collectives);
  DescribeKernels();
  trace_.names.assign(names_.begin(), names_.end());
  for (auto& [name, group] : groups_) trace_.groups.push_back(std::move(group));
  const auto busiest = std::ranges::max_element(kernels_by_device_, {}, [](const auto& pair) { return pair.second; });
  if (busiest != kernels_by_device_.end()) trace_.device_index = busiest->first;
  return std::move(trace_);
}

}  // namespace gputriage::sources
