#include "ingest/sorted_pass.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "telemetry/sample_sorter.h"
#include "telemetry/timeline.h"

namespace gputriage::ingest {
namespace {

// Tracks that share a file go together, so that each file is read only once more.
std::map<std::size_t, std::vector<TrackEntry*>> GroupByFiles(const std::vector<TrackEntry*>& tracks,
                                                             std::size_t files) {
  std::vector<std::size_t> parent(files);
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](std::size_t file) {
    while (parent[file] != file) file = parent[file] = parent[parent[file]];
    return file;
  };
  for (const TrackEntry* track : tracks) {
    for (const TrackSource& source : track->second.sources)
      parent[root(source.file)] = root(track->second.sources[0].file);
  }
  std::map<std::size_t, std::vector<TrackEntry*>> groups;
  for (TrackEntry* track : tracks) groups[root(track->second.sources[0].file)].push_back(track);
  return groups;
}

// What sets a track's limit on spans. It depends on no other track's fate, so a shard agrees with a single pass.
std::size_t Sources(const TrackEntry& track, std::size_t files) {
  for (const TrackSource& source : track.second.sources) files = std::max(files, source.tracks_in_file);
  return files;
}

}  // namespace

void ReadSorted(const std::vector<InputFile>& files, const std::vector<TrackEntry*>& tracks,
                telemetry::DeviceTable& devices, const telemetry::SampleConsumer& consume) {
  std::map<std::size_t, std::map<std::pair<std::string, bool>, telemetry::Placement>> placements_by_file;
  for (const TrackEntry* track : tracks) {
    for (const TrackSource& source : track->second.sources) {
      placements_by_file[source.file][{source.host_in_file, track->first.is_node}] = {track->first.host,
                                                                                      source.shift_ns};
    }
  }
  telemetry::SampleSorter sorter;
  for (const auto& entry : placements_by_file) {
    const auto place = [&placements = entry.second, &file = files[entry.first]](std::string_view host, bool is_node) {
      const auto found = placements.find({file.HostCalled(host), is_node});
      return found == placements.end() ? std::nullopt : std::optional(found->second);
    };
    io::Input input = files[entry.first].Open();
    telemetry::SampleRouter router(input, devices, place, [&](auto samples) { sorter.Add(samples); });
    files[entry.first].format->telemetry->read(input, router);
  }
  std::move(sorter).Drain(consume);
}

void DigestUnsorted(const std::vector<InputFile>& files, std::map<telemetry::TrackKey, AssembledTrack>& tracks) {
  std::vector<TrackEntry*> unsorted;
  for (TrackEntry& track : tracks) {
    if (track.second.needs_sorting) unsorted.push_back(&track);
  }
  std::vector<std::vector<TrackEntry*>> groups;
  for (auto& [file, group] : GroupByFiles(unsorted, files.size())) {
    std::map<std::size_t, std::vector<TrackEntry*>> by_limit;
    for (TrackEntry* track : group) by_limit[telemetry::MaxSpans(Sources(*track, files.size()))].push_back(track);
    for (auto& [limit, alike] : by_limit) groups.push_back(std::move(alike));
  }
  ParallelFor(groups.size(), [&](std::size_t i) {
    telemetry::DeviceTable devices;
    telemetry::Digester digester(devices, Sources(*groups[i][0], files.size()),
                                 {.charts = files.front().detail.charts});
    digester.HoldMaxSpans();
    ReadSorted(files, groups[i], devices, [&](auto samples) { digester.Add(samples); });
    for (telemetry::DigestedTrack& digested : std::move(digester).Finish()) {
      const auto found = tracks.find(digested.key);
      if (found != tracks.end()) found->second.track = std::move(digested.track);
    }
  });
}

}  // namespace gputriage::ingest
