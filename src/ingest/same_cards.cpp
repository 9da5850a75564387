#include "ingest/same_cards.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>
#include <regex>
#include <set>
#include <tuple>

#include "base/parallel.h"
#include "base/text.h"
#include "ingest/file_head.h"
#include "ingest/host_lives.h"
#include "ingest/host_names.h"
#include "ingest/shard_file.h"
#include "sources/dcgm/dcgm_labels.h"

namespace gputriage::ingest {
namespace {

// How likely a scheduler is to know a host by a name, best first.
enum class NameRank { kFromData, kMachineLike, kAddress, kAnyWord, kContainer };

// One host in one file.
struct Sighting {
  std::size_t file = 0;
  HostHead head;
  bool is_alone = false;  // in its file's head
  std::string name;
  std::string stem;  // gpu01 for gpu01_old and gpu01-part3; empty for part3
  std::string folder;
  NameRank rank = NameRank::kFromData;

  bool FromPath() const { return head.host.empty(); }
  bool NamesMachine() const { return rank <= NameRank::kMachineLike; }
  bool Resembles(const Sighting& other) const { return SameHost(stem, other.stem); }
};

Sighting Sight(const InputFile& file, std::size_t position, HostHead head) {
  static const std::regex piece(
      R"((^|[-_. ])((part|piece|chunk|seg|segment|split|file|log|run|job|slurm|day|week|hour|out)[-_. ]?\d+|old|new|backup)$|(^|[_.])\d+$)",
      std::regex::icase);
  Sighting seen{.file = position, .head = std::move(head), .folder = std::filesystem::path(file.name).parent_path()};
  seen.name = seen.stem = seen.FromPath() ? file.host : seen.head.host;
  if (sources::IsIpAddress(seen.name) && !AllDigits(seen.name)) {
    seen.rank = NameRank::kAddress;
  } else if (seen.FromPath()) {
    seen.stem = std::regex_replace(seen.name, piece, "");
    // The number in node_7 is the machine's.
    if (!seen.stem.empty() && std::ranges::none_of(seen.stem, IsDigit)) seen.stem = seen.name;
    seen.rank = std::ranges::any_of(seen.stem, IsDigit) ? NameRank::kMachineLike : NameRank::kAnyWord;
  } else if (sources::NamesContainer(seen.name)) {
    seen.rank = NameRank::kContainer;
  }
  return seen;
}

bool IsSameCard(const GpuIdentity& a, const GpuIdentity& b) {
  return !a.uuid.empty() && !b.uuid.empty() ? a.uuid == b.uuid : !a.serial.empty() && a.serial == b.serial;
}

bool AreOneHost(const Sighting& a, const Sighting& b) {
  int agreeing = 0;
  int differing = 0;
  for (const GpuIdentity& one : a.head.cards) {
    for (const GpuIdentity& other : b.head.cards) {
      const bool slots_compare = (one.index && other.index) || (!one.pci.empty() && !other.pci.empty());
      if (slots_compare && !InSameSlot(one, other)) continue;
      agreeing += IsSameCard(one, other) ? 1 : 0;
      differing += slots_compare && !IsSameCard(one, other) ? 1 : 0;
    }
  }
  if (agreeing == 0 || agreeing < differing) return false;
  if (agreeing > std::max(differing, 1)) return true;
  // One card, or half of them, may have been moved. The names or the times must then speak for one host.
  if (a.Resembles(b) || a.head.first_time == b.head.first_time) return true;
  if (differing == 0) return !a.NamesMachine() || !b.NamesMachine();
  return !a.NamesMachine() && !b.NamesMachine() && a.folder == b.folder;
}

using Machine = std::vector<const Sighting*>;

std::vector<Machine> GroupByCards(const std::vector<Sighting>& sightings) {
  std::vector<std::size_t> parent(sightings.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](std::size_t i) {
    while (parent[i] != i) i = parent[i] = parent[parent[i]];
    return i;
  };
  // A host's many files are compared through the first of each kind, which keeps this linear.
  std::map<std::string, std::size_t> first_of_kind;
  std::map<std::string, std::set<std::size_t>> holders;  // by UUID and by serial
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    const Sighting& seen = sightings[i];
    std::string kind = seen.head.cards.size() > 1 && !seen.NamesMachine() ? seen.folder : seen.stem;
    std::set<std::size_t> others;
    for (const GpuIdentity& card : seen.head.cards)
      kind += fmt::format("\n{} {} {} {}", card.Label(), card.pci, card.uuid, card.serial);
    if (const auto [first, is_new] = first_of_kind.try_emplace(kind, i); !is_new) {
      parent[i] = root(first->second);
      continue;
    }
    for (const GpuIdentity& card : seen.head.cards) {
      for (const std::string& id : {card.uuid, card.serial}) {
        if (id.empty()) continue;
        others.insert(holders[id].begin(), holders[id].end());
        holders[id].insert(i);
      }
    }
    for (const std::size_t other : others) {
      if (root(other) != root(i) && AreOneHost(seen, sightings[other])) parent[root(i)] = root(other);
    }
  }
  std::map<std::size_t, Machine> by_root;
  for (std::size_t i = 0; i < sightings.size(); ++i) by_root[root(i)].push_back(&sightings[i]);
  std::vector<Machine> machines;
  machines.reserve(by_root.size());
  for (auto& [first, machine] : by_root) machines.push_back(std::move(machine));
  return machines;
}

class MachineNamer {
 public:
  MachineNamer(std::span<InputFile> files, const std::vector<Machine>& machines, bool paths_are_stated)
      : files_(files), lives_(files), paths_are_stated_(paths_are_stated) {
    for (const Machine& machine : machines) {
      for (const Sighting* seen : machine) {
        by_name_[seen->name].insert(&machine);
        by_path_name_[files[seen->file].host].insert(&machine);
        by_folder_[seen->folder].insert(&machine);
        by_short_name_[ShortHostName(seen->name)].insert(&machine);
      }
    }
    for (const Machine& machine : machines) Rename(machine);
  }

  void Apply() && {
    const auto shared = std::make_shared<const std::map<std::string, std::string>>(std::move(other_names_));
    for (InputFile& file : files_) {
      file.other_names = shared;
      const auto piece = pieces_.find({std::filesystem::path(file.name).parent_path(), file.host});
      if (!paths_are_stated_) file.host = piece != pieces_.end() ? piece->second : file.HostCalled(file.host);
    }
  }

 private:
  using Machines = std::map<std::string, std::set<const Machine*>>;

  // gpu01/part000.csv, gpu01/part001.csv...: the folder's name, or nothing.
  std::string FolderName(const Machine& machine) const {
    const Sighting& first = *machine.front();
    std::set<std::string> names;
    for (const Sighting* seen : machine) {
      if (!seen->FromPath() || seen->folder != first.folder || files_[seen->file].from_pipe) return "";
      names.insert(seen->stem);
    }
    if (paths_are_stated_ || by_folder_.at(first.folder).size() > 1) return "";
    const std::string folder = FolderMachine(files_[first.file].name);
    const auto is_piece = [](const Sighting* seen) { return seen->stem.empty(); };
    if (std::ranges::all_of(machine, is_piece))
      return machine.size() > 1 || by_name_.at(first.name).size() > 1 ? folder : "";
    // A machine has an old name at most, so many names are those of pieces.
    return names.size() > 2 && std::ranges::any_of(folder, IsDigit) ? folder : "";
  }

  // A host that was renamed goes by the name of its latest file.
  static const Sighting& BestNamed(const Machine& machine) {
    return **std::ranges::min_element(machine, {}, [](const Sighting* seen) {
      const TimeNs age_ns = seen->rank == NameRank::kFromData ? -seen->head.first_time : 0;
      return std::tuple(seen->rank, age_ns, seen->stem.empty(), seen->stem.size(), seen->name);
    });
  }

  std::string BestName(const Machine& machine, const Sighting& best) const {
    const InputFile& file = files_[best.file];
    if (best.rank == NameRank::kContainer && best.is_alone && !file.from_pipe &&
        by_path_name_.at(file.host).size() == 1)
      return file.host;
    const bool names_differ =
        std::ranges::any_of(machine, [&](const Sighting* seen) { return seen->name != best.name; });
    // A stem that other cards go by is another machine's name.
    const auto holders = by_name_.find(best.stem);
    const bool is_free = holders == by_name_.end() || holders->second.contains(&machine);
    return names_differ && is_free && !best.stem.empty() && !paths_are_stated_ ? best.stem : best.name;
  }

  void Rename(const Machine& machine) {
    const std::string folder = FolderName(machine);
    const Sighting& best = BestNamed(machine);
    const std::string name = folder.empty() ? BestName(machine, best) : folder;
    const auto is_shared = [&](const Sighting* seen) { return by_name_.at(seen->name).size() > 1; };
    // A machine that is also seen with other cards had its board changed, perhaps for another machine's.
    const bool board_moved =
        std::ranges::any_of(machine, [&](const Sighting* seen) { return seen->NamesMachine() && is_shared(seen); }) ||
        // A new name takes over from the old one, so two names that were in use together are two machines.
        std::ranges::any_of(machine, [&](const Sighting* seen) {
          return seen->NamesMachine() && !seen->Resembles(best) && seen->head.first_time != best.head.first_time &&
                 lives_.Overlap(seen->stem, best.stem);
        });
    for (const Sighting* seen : machine) {
      if (seen->name == name || (seen->FromPath() && paths_are_stated_)) continue;
      if (folder.empty() && board_moved && seen->NamesMachine() && !seen->Resembles(best)) continue;
      // UniteHostNames joins these, and keeps the full one.
      if (SameHost(seen->name, name) && by_short_name_.at(ShortHostName(seen->name)).size() == 1) continue;
      if (seen->FromPath()) {
        pieces_[{seen->folder, seen->name}] = name;
      } else if (is_shared(seen)) {
        continue;
      }
      if (!is_shared(seen)) other_names_[seen->name] = name;
      if (noted_.emplace(seen->name, name).second)
        files_[seen->file].renamings.push_back(fmt::format("{} ({})", seen->name, name));
    }
  }

  std::span<InputFile> files_;
  HostLives lives_;
  bool paths_are_stated_;
  Machines by_name_, by_path_name_, by_folder_, by_short_name_;
  std::map<std::string, std::string> other_names_;
  std::map<std::pair<std::string, std::string>, std::string> pieces_;  // by folder and name
  std::set<std::pair<std::string, std::string>> noted_;
};

}  // namespace

void NameHostsByCards(std::span<InputFile> files, bool paths_are_stated) {
  std::vector<std::vector<HostHead>> heads(files.size());
  ParallelFor(files.size(), [&](std::size_t i) {
    if (files[i].format->telemetry != nullptr && !IsShard(files[i])) heads[i] = ReadHostHeads(files[i]);
  });
  std::vector<Sighting> sightings;
  for (std::size_t i = 0; i < files.size(); ++i) {
    for (HostHead& head : heads[i]) {
      sightings.push_back(Sight(files[i], i, std::move(head)));
      sightings.back().is_alone = heads[i].size() == 1;
    }
  }
  // The order in which files were given must not matter.
  std::ranges::stable_sort(sightings, {}, [&](const Sighting& seen) { return files[seen.file].name; });
  const std::vector<Machine> machines = GroupByCards(sightings);
  MachineNamer(files, machines, paths_are_stated).Apply();
}

}  // namespace gputriage::ingest
