#include "collect/collection.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "collect/bundle_writer.h"
#include "collect/documents.h"
#include "collect/session.h"
#include "io/environment.h"
#include "model/gpu_identity.h"
#include "sources/slurm/host_list.h"

namespace gputriage::collect {
namespace {

// Neither ssh, nor a shell that its configuration starts, nor a path can take such a name for anything else.
bool IsNodeName(std::string_view name) {
  const auto is_plain = [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; };
  return !name.empty() && name.size() <= 253 && is_plain(name.front()) &&
         std::ranges::all_of(name, [&](char c) { return is_plain(c) || c == '-' || c == '.'; });
}

std::vector<Visit> PlanVisits(const std::vector<std::string>& lists) {
  std::vector<Visit> visits = {{Subject::kSchedulers, "", false}};
  const std::string own = IsNodeName(io::LocalHostName()) ? io::LocalHostName() : "localhost";
  bool lists_own = false;
  std::set<std::string> seen;
  for (const std::string& list : lists) {
    std::vector<std::string> names;
    if (sources::ExpandHostList(list, names) != sources::HostListStatus::kExpanded || names.empty() ||
        !std::ranges::all_of(names, IsNodeName)) {
      throw UsageError(fmt::format(
          "--nodes needs host names, such as gpu[01-16],dgx3, not {}. A user or a port goes in ~/.ssh/config.",
          Quoted(list)));
    }
    for (const std::string& name : names) {
      lists_own = lists_own || ShortHostName(name) == ShortHostName(own);
      if (seen.insert(ToLower(name)).second) visits.push_back({Subject::kNode, name, true});
    }
  }
  // Beside a list, this may be a login node, whose lack of GPUs is no gap.
  if (!lists_own) visits.push_back({lists.empty() ? Subject::kNode : Subject::kNodeIfItHasGpus, own, false});
  return visits;
}

}  // namespace

std::vector<sources::bundle::Item> Collect(const Request& request) {
  const std::vector<Visit> visits = PlanVisits(request.node_lists);
  const std::unique_ptr<BundleWriter> bundle = OpenBundle(request.out);
  std::vector<sources::bundle::Item> items;
  std::mutex writing;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    try {
      for (std::size_t i = 0; (i = next++) < visits.size();) {
        std::vector<Part> parts = RunSession(visits[i], request.since, request.limit_s);
        const std::scoped_lock lock(writing);
        for (Part& part : parts) {
          if (part.content) bundle->Add(part.item.file, *part.content);
          items.push_back(std::move(part.item));
        }
      }
    } catch (...) {
      next = visits.size();
      throw;
    }
  };
  // They wait for other machines, so their number has nothing to do with our cores.
  std::vector<std::future<void>> workers(std::min(request.parallel, visits.size()));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();

  std::ranges::stable_sort(items, NaturalLess, &sources::bundle::Item::host);
  io::TemporaryFile manifest;
  manifest.Append(ManifestText(items, request.since));
  bundle->Add(std::string(sources::bundle::kManifestName), manifest);
  bundle->Commit();
  return items;
}

}  // namespace gputriage::collect
