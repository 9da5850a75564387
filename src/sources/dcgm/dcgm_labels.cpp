#include "sources/dcgm/dcgm_labels.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "base/text.h"
#include "io/number.h"
#include "model/serial_number.h"

namespace gputriage::sources {
namespace {

// Those that tell GPUs apart come first.
enum LabelPart : std::uint8_t {
  kIndex,
  kUuid,
  kPci,
  kDevice,
  kMinorLabel,
  kModel,
  kJobstatsModel,
  kSerial,
  kHostname,
  kNode,
  kInstance,
  kName,
  // The rest tell the rows of one GPU apart.
  kSlice,
  kProfileLabel,
  kPodLabel,
  kNamespaceLabel,
  kContainerLabel,
  kExportedPod,
  kExportedNamespace,
  kJobLabel,
  kParts
};

struct Spelling {
  std::string_view name;
  LabelPart part;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {"gpu", kIndex},
    {"gpuid", kIndex},
    {"gpuindex", kIndex},
    {"uuid", kUuid},
    {"gpuuuid", kUuid},
    {"pcibusid", kPci},
    {"device", kDevice},
    {"modelname", kModel},
    {"model", kModel},
    {"gpumodel", kModel},
    {"dcgmfidevserial", kSerial},
    {"serial", kSerial},
    {"serialnumber", kSerial},
    {"gpuserial", kSerial},
    {"gpuiid", kSlice},
    {"hostname", kHostname},
    {"host", kHostname},
    {"node", kNode},
    {"nodename", kNode},
    {"kubernetesnode", kNode},
    {"k8snodename", kNode},
    {"instance", kInstance},
    {"ordinal", kIndex},
    {"minornumber", kMinorLabel},
    {"name", kJobstatsModel},
    {"gpuiprofile", kProfileLabel},
    {"pod", kPodLabel},
    {"podname", kPodLabel},
    {"namespace", kNamespaceLabel},
    {"podnamespace", kNamespaceLabel},
    {"container", kContainerLabel},
    {"containername", kContainerLabel},
    {"exportedpod", kExportedPod},
    {"exportedpodname", kExportedPod},
    {"exportednamespace", kExportedNamespace},
    {"exportedpodnamespace", kExportedNamespace},
    {"hpcjob", kJobLabel},
    {"jobid", kJobLabel},
});

std::optional<LabelPart> PartOf(std::string_view name) {
  if (name == "__name__") return kName;
  std::string plain = ToLower(name);
  std::erase_if(plain, [](char c) { return !IsLetter(c) && !IsDigit(c); });
  const auto* found = std::ranges::find(kSpellings, plain, &Spelling::name);
  return found == kSpellings.end() ? std::nullopt : std::optional(found->part);
}

std::string_view WithoutPort(std::string_view instance) {
  if (instance.starts_with('[')) return instance.substr(1, instance.find(']') - 1);
  return std::ranges::count(instance, ':') == 1 ? instance.substr(0, instance.find(':')) : instance;
}

// On Kubernetes the exporter's own pod, and under Docker Compose its service.
bool NamesExporter(std::string_view host) {
  constexpr std::size_t kPodSuffixBytes = 6;  // -x7k2p
  const bool ends_like_pod = host.size() > kPodSuffixBytes && host.rfind('-') == host.size() - kPodSuffixBytes;
  return Contains(host, "dcgm-exporter") || (ends_like_pod && (Contains(host, "dcgm") || Contains(host, "exporter")));
}

std::string ChooseHost(std::string_view hostname, std::string_view node, std::string_view instance) {
  std::vector<std::string_view> hosts = {hostname, node, WithoutPort(instance)};
  std::erase_if(hosts, [](std::string_view host) {
    return host.empty() || host == "localhost" || host == "localhost.localdomain" || host == "127.0.0.1" ||
           host == "::1" || host == "host.docker.internal";
  });
  const auto lasting = std::ranges::find_if_not(hosts, NamesContainer);
  return hosts.empty() ? "" : std::string(lasting != hosts.end() ? *lasting : hosts.front());
}

// "3", "gpu3", "gpu_3" or "nvidia3".
std::optional<int> ParseIndex(std::string_view text) {
  for (const std::string_view prefix : {"nvidia", "gpu"}) {
    if (EqualsIgnoreCase(text.substr(0, prefix.size()), prefix))
      text.remove_prefix(std::min(text.find_first_not_of(" _-", prefix.size()), text.size()));
  }
  return AsGpuIndex(io::ParseInteger(text));
}

using LabelParts = std::array<std::string_view, kParts>;

// "3g.40gb" has three of the card's compute slices, and so has "1c.3g.40gb", whose readings are the whole instance's.
std::uint8_t SliceSize(std::string_view profile, std::string_view model) {
  const std::size_t g = profile.find("g.");
  if (g == std::string_view::npos || g == 0 || !IsDigit(profile[g - 1])) return 0;
  const int of_card = Contains(model, "A30") || Contains(model, "RTX PRO 6000") ? 4 : 7;
  const int slices = profile[g - 1] - '0';
  return static_cast<std::uint8_t>(slices > of_card ? 0 : slices * CardRow::kWholeCard / of_card);
}

std::uint16_t SliceNumber(std::string_view slice) {
  constexpr std::size_t kNumbers = 0xffff;
  if (slice.empty()) return 0;
  const auto id = io::ParseInteger(slice);
  return static_cast<std::uint16_t>(1 + (id ? static_cast<std::size_t>(*id) : std::hash<std::string_view>()(slice)) %
                                            kNumbers);
}

// NVIDIA's Helm chart calls the container "exporter".
bool PodIsExporter(const LabelParts& parts) {
  return Contains(parts[kPodLabel], "dcgm-exporter") || parts[kPodLabel].starts_with("nvidia-dcgm-") ||
         Contains(parts[kContainerLabel], "dcgm-exporter") || parts[kContainerLabel] == "exporter" ||
         (!parts[kPodLabel].empty() && parts[kPodLabel] == parts[kHostname]);
}

SeriesUse UseOf(const LabelParts& parts, bool names_exporter) {
  SeriesUse use{.on_kubernetes = !parts[kPodLabel].empty() || !parts[kExportedPod].empty(),
                .pod_is_exported = !parts[kExportedPod].empty()};
  if (parts[kJobLabel] != "0") use.holder.job = parts[kJobLabel];
  if (use.pod_is_exported) {
    use.holder.pod = parts[kExportedPod];
    use.holder.name_space = parts[kExportedNamespace];
  } else if (!names_exporter && !parts[kPodLabel].empty()) {
    use.holder.pod = parts[kPodLabel];
    use.holder.name_space = parts[parts[kExportedNamespace].empty() ? kNamespaceLabel : kExportedNamespace];
  }
  return use;
}

}  // namespace

bool NamesContainer(std::string_view host) {
  constexpr std::size_t kShortIdBytes = 12;
  constexpr std::size_t kLongIdBytes = 64;
  const bool is_id = (host.size() == kShortIdBytes || host.size() == kLongIdBytes) &&
                     host.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return is_id || NamesExporter(host);
}

DcgmOrigin DcgmLabelReader::Read(const io::Labels& labels) {
  LabelParts parts;
  for (const io::Label& label : labels) {
    const auto part = PartOf(label.name);
    if (part && parts[*part].empty() && !io::IsMissingCell(label.value)) parts[*part] = Trim(label.value);
  }
  if (parts[kModel].empty() && !parts[kMinorLabel].empty()) parts[kModel] = parts[kJobstatsModel];
  // Jobstats gives a slice a UUID of its own.
  if (parts[kUuid].starts_with("MIG-") && !parts[kMinorLabel].empty()) {
    if (parts[kSlice].empty()) parts[kSlice] = parts[kUuid];
    parts[kUuid] = {};
  }
  saw_exported_pod_ = saw_exported_pod_ || !parts[kExportedPod].empty();
  if (parts[kUuid].empty() && !ParseIndex(parts[kIndex]) && EqualsIgnoreCase(parts[kIndex].substr(0, 3), "gpu"))
    parts[kUuid] = parts[kIndex];
  GpuIdentity gpu{.index = ParseIndex(parts[kIndex]),
                  .uuid = NormalizeUuid(parts[kUuid]),
                  .pci = NormalizePci(parts[kPci]),
                  .model = std::string(parts[kModel]),
                  .serial = NormalizeSerial(parts[kSerial])};
  if (!gpu.index) gpu.index = ParseIndex(parts[kDevice]);
  if (!gpu.index) gpu.index = ParseIndex(parts[kMinorLabel]);

  DcgmOrigin origin{.host = ChooseHost(parts[kHostname], parts[kNode], parts[kInstance]),
                    .names_exporter = saw_exported_pod_ || PodIsExporter(parts),
                    .metric_name = std::string(parts[kName])};
  origin.use = UseOf(parts, origin.names_exporter);
  origin.row = {.slice = SliceNumber(parts[kSlice]), .is_pod = !origin.use.holder.pod.empty()};
  if (origin.row.slice != 0) origin.row.size = SliceSize(parts[kProfileLabel], gpu.model);
  // A pod's address changes with its name.
  const bool may_change = NamesContainer(origin.host) || (NamesExporter(parts[kHostname]) && IsIpAddress(origin.host));
  if (may_change && !gpu.uuid.empty())
    origin.host = first_hosts_.try_emplace({gpu.uuid, gpu.index}, origin.host).first->second;
  if (gpu.index || !gpu.uuid.empty() || !gpu.pci.empty()) origin.gpu = std::move(gpu);
  return origin;
}

bool IsIpAddress(std::string_view host) {
  return host.find_first_not_of("0123456789.") == std::string_view::npos || Contains(host, ":");
}

bool IsOriginLabel(std::string_view name) { return PartOf(name).value_or(kParts) < kSlice; }

bool IsGpuLabel(std::string_view name) { return PartOf(name).value_or(kParts) <= kMinorLabel; }

bool IsUseLabel(std::string_view name) { return PartOf(name).value_or(kIndex) >= kSlice; }

bool IsWorkloadLabel(std::string_view name, bool names_exporter) {
  const LabelPart part = PartOf(name).value_or(kIndex);
  return part >= (names_exporter ? kExportedPod : kPodLabel) || name.starts_with("exported_container") ||
         name.starts_with("dra_") || name == "pod_uid" || name == "vgpu" || name == "userid";
}

CardRow RowOfJob(double job, DeviceId device, CardRow row, SampleSink& sink) {
  row.holder = job == 0 ? 0 : sink.Use(device, {.holder = {.job = std::to_string(static_cast<std::int64_t>(job))}});
  return row;
}

}  // namespace gputriage::sources
