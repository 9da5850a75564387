#include "sources/slurm/held_gpus.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "io/number.h"
#include "io/packed_text.h"
#include "sources/slurm/host_list.h"
#include "sources/slurm/job_fields.h"

namespace gputriage::sources {
namespace {

constexpr std::uint32_t kMostGpusInNode = 256;

// What a job has on each node of a group.
struct NodeShare {
  std::map<int, std::optional<double>> cards;  // by index, with the share where shards give it
  int gpus = 0;                                // whole ones and slices
  double gpus_in_cards = 0;
  std::uint32_t shards_per_card = 0;
};

// "0-1,3". Empty for "N/A" and for damage.
std::vector<int> ExpandIndexes(std::string_view list) {
  std::vector<int> indexes;
  for (std::string_view range : Split(list, ',')) {
    const auto first = ParseWhole(TakeUpTo(range, '-'));
    const auto last = range.empty() ? first : ParseWhole(range);
    if (!first || !last || *last >= kMostGpusInNode || indexes.size() > kMostGpusInNode) return {};
    for (std::uint32_t index = *first; index <= *last; ++index) indexes.push_back(static_cast<int>(index));
  }
  return indexes;
}

// "0/4,2/4": the shards used and in all, for each card.
void AddShards(std::string_view list, NodeShare& share) {
  for (int card = 0; !list.empty() && card < static_cast<int>(kMostGpusInNode); ++card) {
    std::string_view counts = TakeUpTo(list, ',');
    const std::uint32_t used = ParseWhole(TakeUpTo(counts, '/')).value_or(0);
    const std::uint32_t total = ParseWhole(counts).value_or(0);
    if (used == 0 || used > total) continue;
    const double part = static_cast<double>(used) / total;
    share.cards[card] = part;
    ++share.gpus;
    share.gpus_in_cards += part;
    share.shards_per_card = total;
  }
}

NodeShare ParseGres(std::string_view gres) {
  NodeShare share;
  while (Contains(gres, ")")) {
    std::string_view inside = TakeUpTo(gres, ')');
    std::string_view type = TakeUpTo(inside, '(');
    type.remove_prefix(type.rfind(',') + 1);
    const std::string_view name = TakeUpTo(type, ':');
    if (name != "gpu" && name != "shard" && name != "mps") continue;
    if (!inside.starts_with("IDX:")) {
      if (name != "gpu") AddShards(inside, share);
      continue;
    }
    const std::optional<double> slice = MigShare(type);
    for (const int index : ExpandIndexes(inside.substr(4))) {
      if (!slice) share.cards.try_emplace(index);
      if (name != "gpu") continue;  // older versions do not give a shard's size
      ++share.gpus;
      share.gpus_in_cards += slice.value_or(1);
    }
  }
  return share;
}

using NodesByName = std::map<std::string, std::uint32_t, std::less<>>;

NodesByName NodesOf(const Allocation& job, const std::vector<std::string>& hosts) {
  NodesByName nodes;
  for (const std::uint32_t node : job.nodes) nodes.emplace(ShortHostName(hosts[node]), node);
  return nodes;
}

}  // namespace

void ReadGresDetail(std::string_view detail, Allocation& job, SacctExport& jobs) {
  NodesByName unseen;
  for (const std::uint32_t node : job.nodes) unseen.emplace(jobs.table.hosts[node], node);
  std::vector<std::string> names;
  int gpus = 0;
  double cards = 0;
  while (!detail.empty()) {
    const HostListStatus status = ExpandHostList(TakeUpTo(detail, ' '), names);
    const NodeShare share = ParseGres(TakeUpTo(detail, ' '));
    if (status != HostListStatus::kExpanded) continue;
    for (const std::string& name : names) {
      const auto node = unseen.extract(name);
      if (node.empty()) continue;
      for (const auto& [index, part] : share.cards)
        job.held_gpus.push_back({.node = node.mapped(), .gpu = {.index = index}, .share = part});
      if (share.shards_per_card > 0) jobs.shards_per_card[node.mapped()] = share.shards_per_card;
      gpus += share.gpus;
      cards += share.gpus_in_cards;
    }
  }
  if (gpus == 0 || !unseen.empty()) return;
  if (job.gpus.value_or(0) == 0) job.gpus = gpus;
  if (job.gpus == gpus) job.card_share = cards / gpus;
}

bool JobstatsReader::Read(std::string_view comment, Allocation& job, const std::vector<std::string>& hosts) {
  constexpr std::size_t kMostBytes = std::size_t{16} << 20;
  const std::string_view packed = comment.substr(kJobstatsMark.size());
  if (packed == "Short" || packed == "None") return true;
  const auto text = io::UnpackText(packed, kMostBytes);
  const io::JsonValue summary = text ? parser_.Parse(*text) : io::JsonValue();
  if (!summary.Exists()) return false;
  const NodesByName nodes = NodesOf(job, hosts);
  double total_pct = 0;
  int readings = 0;
  summary.Member("nodes").ForEachMember([&](std::string_view host, io::JsonValue node) {
    const auto own = nodes.find(ShortHostName(host));
    node.Member("gpu_utilization").ForEachMember([&](std::string_view minor, io::JsonValue util) {
      const auto index = ParseWhole(minor);
      if (own != nodes.end() && index && *index < kMostGpusInNode)
        job.held_gpus.push_back({.node = own->second, .gpu = {.index = static_cast<int>(*index)}});
      const std::optional<double> pct = util.Number();
      if (!pct || *pct < 0 || *pct > 100) return;
      total_pct += *pct;
      ++readings;
    });
  });
  // The mean of some of its GPUs is not the job's.
  if (readings > 0 && readings == job.gpus.value_or(readings)) job.mean_util_pct = total_pct / readings;
  return true;
}

void SettleSharedCards(SacctExport& jobs) {
  std::vector<bool> has_mig(jobs.table.hosts.size());
  for (std::size_t i = 0; i < jobs.table.jobs.size(); ++i) {
    Allocation& job = jobs.table.jobs[i];
    const std::uint32_t shards = jobs.keys[i].shards;
    if (job.card_share < 1 && shards == 0 &&
        std::ranges::none_of(job.held_gpus, [](const HeldGpu& held) { return held.share.has_value(); })) {
      for (const std::uint32_t node : job.nodes) has_mig[node] = true;
    }
    if (shards == 0 || job.gpus) continue;
    double in_a_card_of_each = 0;
    const bool known = std::ranges::all_of(job.nodes, [&](std::uint32_t node) {
      const auto size = jobs.shards_per_card.find(node);
      if (size != jobs.shards_per_card.end()) in_a_card_of_each += size->second;
      return size != jobs.shards_per_card.end();
    });
    if (!known || shards > in_a_card_of_each) continue;
    job.gpus = static_cast<int>(job.nodes.size());
    job.card_share = shards / in_a_card_of_each;
    for (HeldGpu& held : job.held_gpus) held.share = job.card_share;
  }
  for (Allocation& job : jobs.table.jobs)
    std::erase_if(job.held_gpus, [&](const HeldGpu& held) { return has_mig[held.node] && held.gpu.uuid.empty(); });
}

std::size_t ForgetUnsizedSlices(SacctExport& jobs) {
  std::vector<bool> has_mig(jobs.table.hosts.size());
  for (std::size_t i = 0; i < jobs.keys.size(); ++i) {
    if (!jobs.keys[i].is_on_mig) continue;
    for (const std::uint32_t node : jobs.table.jobs[i].nodes) has_mig[node] = true;
  }
  std::size_t count = 0;
  for (std::size_t i = 0; i < jobs.keys.size(); ++i) {
    Allocation& job = jobs.table.jobs[i];
    if (job.scheduler != Scheduler::kSlurm || job.gpus.value_or(0) == 0 || job.card_share < 1 ||
        jobs.keys[i].has_gpu_type || !job.held_gpus.empty() ||
        std::ranges::none_of(job.nodes, [&](std::uint32_t node) { return has_mig[node]; }))
      continue;
    job.gpus.reset();
    ++count;
  }
  return count;
}

}  // namespace gputriage::sources
