#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "sources/slurm/sacct.h"

// Which GPUs a job held, as Slurm's records say it.
namespace gputriage::sources {

// Words in pairs, for each group of nodes: "gpu[01-02] gpu:a100:2(IDX:0-1) gpu03 shard:2(0/4,2/4)". Also counts the
// job's GPUs where nothing else has.
void ReadGresDetail(std::string_view detail, Allocation& job, SacctExport& jobs);

inline constexpr std::string_view kJobstatsMark = "JS1:";

// The summary that jobstats stores in AdminComment.
class JobstatsReader {
 public:
  // False when it is damaged.
  bool Read(std::string_view comment, Allocation& job, const std::vector<std::string>& hosts);

 private:
  io::JsonParser parser_;
};

// Sizes the shards that accounting only counts, and forgets GPUs' numbers on nodes with MIG, where they count slices.
void SettleSharedCards(SacctExport& jobs);

// On a node with MIG, a GPU without a type may be a slice of any size. Returns how many jobs lost their count to that.
std::size_t ForgetUnsizedSlices(SacctExport& jobs);

}  // namespace gputriage::sources
