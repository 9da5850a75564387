#include "ingest/telemetry_loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "ingest/earlier_gpus.h"
#include "ingest/fault_loader.h"
#include "ingest/gpu_census.h"
#include "ingest/host_names.h"
#include "ingest/minute_watch.h"
#include "ingest/prometheus_input.h"
#include "ingest/shard_merge.h"
#include "ingest/sorted_pass.h"
#include "model/figures.h"
#include "model/machine_size.h"
#include "sources/bundle/manifest.h"
#include "telemetry/cleansing.h"
#include "telemetry/labelled_uses.h"
#include "telemetry/round_reader.h"
#include "telemetry/tidy_csv.h"
#include "telemetry/timeline.h"

namespace gputriage::ingest {
namespace {

// Files are merged this many at a time, so that memory follows the hosts and not the files.
constexpr std::size_t kFilesPerBatch = 64;

// What a file says beside its tracks. Hosts are as its data names them.
struct FileExtras {
  RunFacts facts;
  std::map<std::string, telemetry::LabelEvidence> labels;
  std::multimap<std::string, telemetry::EarlierGpu> earlier;
};

// The tracks carry the host that the data names, which may be none.
std::vector<telemetry::DigestedTrack> DigestFile(const InputFile& file, io::Input& input, std::size_t file_count,
                                                 ShardId shard, FileExtras& extras) {
  telemetry::DeviceTable devices;
  telemetry::Digester digester(devices, file_count, file.detail);
  digester.KeepOnly([&](const std::string& host) { return shard.Holds(host.empty() ? file.host : host); });
  MinuteWatch minutes;
  bool counted = false;
  std::size_t sample_count = 0;
  telemetry::SampleRouter router(
      input, devices, [&](std::string_view host, bool) { return telemetry::Placement{file.HostCalled(host)}; },
      [&](auto samples) {
        sample_count += samples.size();
        if (NeedsCensus(devices.Size(), sample_count) && !std::exchange(counted, true)) RefuseTooManyGpus(file);
        minutes.Add(samples);
        digester.Add(samples);
      });
  file.format->telemetry->read(input, router);
  router.Finish();
  minutes.Report(input);
  if (IsServer(file) && input.Record().records == 0) return {};  // its hosts are all in other shards
  RequireRecords(input);
  auto tracks = std::move(digester).Finish();
  for (const auto& track : tracks) extras.labels[track.key.host] = router.EvidenceFor(track.key.host);
  for (DeviceId id = 0; id < devices.Size(); ++id) {
    if (const auto seen = router.SeenEarlier(id); seen && !devices[id].is_node)
      extras.earlier.emplace(devices[id].host, telemetry::EarlierGpu{devices[id].identity, *seen});
  }
  RunFacts& facts = extras.facts = std::move(router.Facts());
  if (const auto dropped = DropUnrealFigures(facts); !dropped.empty())
    input.Warn("Figures that cannot be real count as missing: " + ListSome(dropped) + ".");
  for (Finding& finding : facts.findings) finding.host = finding.host.empty() ? file.host : finding.host;
  for (GpuThroughput& gpu : facts.gpus) gpu.host = gpu.host.empty() ? file.host : gpu.host;
  if (tracks.empty() && router.SamplesOutsideWindow() > 0) {
    input.Assume("No sample lies between --since and --until.");
  } else if (tracks.empty() && facts.Empty()) {
    input.Fail(0, "every reading is missing or impossible", "",
               "Check the units: a column in milliwatts needs a name such as power_mw (--columns OLD=NEW).");
  }
  return tracks;
}

void CleanseHosts(telemetry::Fleet& fleet, ReadAccount& account) {
  std::vector<std::vector<TimeNs>> stray(fleet.size());
  ParallelFor(fleet.size(), [&](std::size_t i) {
    stray[i] = Cleanse(fleet[i].gpus);
    std::ranges::copy(Cleanse(fleet[i].node), std::back_inserter(stray[i]));
  });
  for (std::size_t i = 0; i < fleet.size(); ++i) {
    if (!stray[i].empty()) {
      account.Warn(fmt::format("{} with a stray date, such as {}, counted for nothing.",
                               Count(stray[i].size(), "round of readings", "rounds of readings"),
                               FormatIsoTime(stray[i].front())),
                   fleet[i].host);
    }
    if (std::ranges::any_of(fleet[i].gpus.devices, [](const auto& gpu) { return !gpu.stale.empty(); }))
      account.Warn("A dead GPU's last readings were served over and over, and are in none of the figures.",
                   fleet[i].host);
  }
}

void JudgeLabels(const std::vector<TrackSource>& sources, telemetry::HostDigest& host, ReadAccount& account) {
  bool all_selected = true;
  bool all_narrow = true;
  std::optional<Interval> period;
  for (const TrackSource& source : sources) {
    const telemetry::LabelEvidence& labels = source.labels;
    host.runs_pods = host.runs_pods || labels.runs_pods;
    all_selected = all_selected && labels.is_selected;
    all_narrow = all_narrow && (labels.is_selected || labels.one_namespace);
    if (labels.one_namespace) period = period.value_or(*labels.one_namespace).Spanning(*labels.one_namespace);
  }
  host.is_filtered = all_selected || (all_narrow && period && GpusComeAndGoWithHolders(host.gpus, *period));
  if (host.is_filtered)
    account.Assume("Only some workloads' series are here, so a GPU without readings is not missing.", host.host);
}

using FactsByFile = std::map<std::uint64_t, RunFacts>;

std::map<telemetry::TrackKey, AssembledTrack> AssembleTracks(const std::vector<InputFile>& files, ShardId shard,
                                                             FactsByFile& facts, HostRegister& hosts,
                                                             EarlierGpus& earlier, ReadAccount& account) {
  const auto shares = shard.count > 1 ? PlanShard(files, shard) : std::vector(files.size(), FileShare::kWhole);
  TrackAssembly assembly(telemetry::MaxSpans(files.size()), account);
  for (std::size_t next = 0; next < files.size();) {
    std::vector<InputFile> batch;
    std::vector<std::size_t> positions;
    for (; next < files.size() && batch.size() < kFilesPerBatch; ++next) {
      if (shares[next] == FileShare::kNone) continue;
      batch.push_back(files[next]);
      positions.push_back(next);
    }
    const auto kept_of = [&](std::size_t i) { return shares[positions[i]] == FileShare::kWhole ? ShardId{} : shard; };
    std::vector<std::vector<telemetry::DigestedTrack>> digested(batch.size());
    std::vector<FileExtras> extras(batch.size());
    account.ReadAll(batch, [&](std::size_t i, io::Input& input) {
      digested[i] = DigestFile(batch[i], input, files.size(), kept_of(i), extras[i]);
    });
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!extras[i].facts.Empty()) facts[positions[i]] = std::move(extras[i].facts);
      for (const auto& [named, gpu] : extras[i].earlier) {
        hosts.Add(batch[i], named);
        const std::string& host = named.empty() ? batch[i].host : named;
        if (kept_of(i).Holds(host)) earlier.Add(host, gpu);
      }
      bool named_by_path = false;
      for (auto& [key, track, out_of_order] : digested[i]) {
        hosts.Add(batch[i], key.host);
        named_by_path |= key.host.empty();
        const std::string& host = key.host.empty() ? batch[i].host : key.host;
        if (!kept_of(i).Holds(host)) continue;
        assembly.Add({host, key.is_node, key.clock},
                     {std::move(track),
                      {{positions[i], key.host, 0, digested[i].size(), extras[i].labels[key.host]}},
                      out_of_order});
      }
      if (named_by_path)
        account.Assume("The data names no host, so it is named after the path (--host-pattern).", batch[i].name);
    }
  }
  std::vector<std::string> renamings;
  for (const InputFile& file : files) renamings.insert(renamings.end(), file.renamings.begin(), file.renamings.end());
  std::ranges::sort(renamings, NaturalLess);
  for (const std::string& renaming : renamings)
    account.Assume("Taken to be another name of the host that has these cards.", renaming);
  const auto names = hosts.Names();
  for (const auto& [name, united] : names) {
    if (name != united)
      account.Assume("Taken to be another name of a host in the other logs.", fmt::format("{} ({})", name, united));
  }
  assembly.Unite(names);
  return std::move(assembly.Tracks());
}

}  // namespace

telemetry::Run LoadRun(const std::vector<InputFile>& files, Provenance& provenance) {
  ReadAccount account;
  telemetry::Run run = LoadRun(files, account);
  std::move(account).WriteTo(provenance);
  return run;
}

Shard LoadShard(const std::vector<InputFile>& files, ShardId id, const Provenance& found) {
  Shard shard{.id = id};
  ReadAccount account;
  account.Append({.records = found.inputs, .file_warnings = found.warnings});
  HostRegister hosts;
  EarlierGpus earlier;
  auto tracks = AssembleTracks(files, id, shard.facts_by_file, hosts, earlier, account);
  // The second reading keeps the samples, which cleansing needs.
  for (auto& [key, assembled] : tracks)
    assembled.needs_sorting |= assembled.track.log.chunks.empty() && NeedsCleansing(assembled.track);
  DigestUnsorted(files, tracks);
  telemetry::Fleet& fleet = shard.hosts;
  for (auto& [key, assembled] : tracks) {
    if (assembled.track.Empty()) {
      account.Warn("Its series say who held its GPUs, but have no readings. Export utilisation and power too.",
                   key.host);
      continue;
    }
    if (fleet.empty() || fleet.back().host != key.host) fleet.push_back({.host = key.host});
    (key.is_node ? fleet.back().node : fleet.back().gpus) = std::move(assembled.track);
    if (!key.is_node) JudgeLabels(assembled.sources, fleet.back(), account);
  }
  hosts.Rename(fleet);
  CleanseHosts(fleet, account);
  if (const std::optional<TimeNs> since = files.empty() ? std::nullopt : files.front().options.window.since)
    earlier.FindVanished(hosts.Names(), *since, fleet, account);
  for (const InputFile& file : files) shard.file_names.push_back(file.name);
  shard.account = std::move(account).Release();
  return shard;
}

telemetry::Run LoadRun(const std::vector<InputFile>& files, ReadAccount& account) {
  Shard whole = std::ranges::any_of(files, IsShard) ? MergeShards(files) : LoadShard(files, {}, {});
  account.Append(whole.account);
  telemetry::Run run{.name = whole.run_name, .hosts = std::move(whole.hosts)};
  for (const auto& [file, stated] : whole.facts_by_file) {
    if (const auto differing = run.facts.Merge(stated); !differing.empty()) {
      account.Warn("An earlier file of the same run gives another " + ListSome(differing) +
                       ", which is the one used. Give separate runs as separate paths.",
                   whole.file_names.at(file));
    }
  }
  telemetry::Fleet& fleet = run.hosts;
  for (const std::string& host : DropStrayTracks(fleet))
    account.Warn("Its only readings have a stray date, and counted for nothing.", host);
  for (telemetry::HostDigest& host : fleet) {
    const std::optional<TimeNs> until = files.front().options.window.until;
    if (until && host.gpus.clock == telemetry::Clock::kUtc &&
        ToSeconds(*until - host.gpus.rounds.last_time) <= 1.1 * PaceS(host.gpus))
      host.gpus.cut_at = until;
    for (telemetry::Track* track : {&host.gpus, &host.node})
      telemetry::Coarsen(*track, telemetry::MaxSpans(fleet.size()));
    if (host.gpus.devices.size() > kMostGpusInMachine) {
      account.Warn("It has more GPUs than one machine holds, so their cooling is not compared. Add a host column.",
                   host.host);
    }
  }
  std::sort(fleet.begin(), fleet.end(), [](const auto& a, const auto& b) { return NaturalLess(a.host, b.host); });
  return run;
}

std::vector<telemetry::Run> LoadRuns(const std::vector<std::string>& operands, const std::vector<InputFile>& files,
                                     Provenance& provenance) {
  std::vector<std::vector<InputFile>> by_operand(operands.size());
  // Shards that are named one by one make one run.
  const auto is_named_shard = [](const InputFile& file) { return file.named && IsShard(file); };
  const auto first_shard = std::ranges::find_if(files, is_named_shard);
  std::set<std::size_t> joined;
  for (const InputFile& file : files) {
    const std::size_t operand = is_named_shard(file) ? first_shard->operand : file.operand;
    by_operand[operand].push_back(file);
    if (operand != file.operand) joined.insert(file.operand);
  }
  std::vector<telemetry::Run> runs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (joined.contains(i)) continue;
    telemetry::Run run = LoadRun(by_operand[i], provenance);
    if (run.name.empty()) run.name = operands[i];
    if (run.Empty()) {
      provenance.warnings.push_back(operands[i] + " adds no samples, so it is not a run.");
    } else {
      runs.push_back(std::move(run));
    }
  }
  if (runs.empty()) FailNoTelemetry(provenance, files);
  return runs;
}

std::uint64_t WriteTidyCsv(const std::vector<InputFile>& files, const std::function<void(std::string_view)>& write,
                           Provenance& provenance) {
  FactsByFile facts;
  ReadAccount account;
  HostRegister hosts;
  EarlierGpus earlier;
  auto tracks = AssembleTracks(files, {}, facts, hosts, earlier, account);
  std::move(account).WriteTo(provenance);
  if (tracks.empty() && !facts.empty())
    throw InputError("these files hold only a run's totals, and no samples to convert.");
  if (!facts.empty())
    provenance.warnings.emplace_back("A run's totals, labels and verdicts are not samples, and are left out.");
  if (tracks.empty()) FailNoTelemetry(provenance, files);
  std::vector<TrackEntry*> all;
  for (TrackEntry& track : tracks) {
    track.second.track = {};
    all.push_back(&track);
  }
  telemetry::DeviceTable devices;
  telemetry::TidyCsvWriter writer(devices, write);
  ReadSorted(files, all, devices, [&](auto samples) { writer.Add(samples); });
  writer.Flush();
  return writer.RowCount();
}

void FailNoTelemetry(const Provenance& provenance, std::span<const InputFile> files) {
  const bool has_window = std::ranges::any_of(
      files, [](const InputFile& file) { return file.options.window.since || file.options.window.until; });
  bool has_manifest = false;
  bool has_records = false;
  for (const InputRecord& input : provenance.inputs) {
    const bool is_manifest = input.format == sources::bundle::kManifestFormat.name;
    has_manifest = has_manifest || is_manifest;
    has_records = has_records || (!is_manifest && input.records > 0);
  }
  if (has_records) {
    std::vector<std::string> lines = provenance.warnings;
    if (!files.empty() && std::ranges::all_of(files, IsFromKubernetes)) {
      lines.insert(
          lines.begin(),
          fmt::format(
              "no running or finished pod that asks for GPUs, and no node that offers them, was found{}. Of "
              "kube-state-metrics, export kube_pod_container_resource_requests and kube_node_status_capacity too.",
              has_window ? " between --since and --until" : ""));
    } else if (has_window) {
      lines = {"no sample lies between --since and --until. Widen the window."};
    } else {
      lines.insert(lines.begin(), "the inputs were read, but hold no reading or record of a GPU.");
    }
    throw EmptyWindowError(Join(lines, "\n"));
  }
  if (has_manifest) throw EmptyWindowError("the bundle holds no evidence.\n" + Join(provenance.warnings, "\n"));
  throw InputError("no file could be used.\n" + Join(provenance.warnings, "\n"));
}

}  // namespace gputriage::ingest
