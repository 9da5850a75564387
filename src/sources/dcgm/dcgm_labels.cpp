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
enum Part : std::uint8_t {
  kIndex,
  kUuid,
  kPci,
  kDevice,
  kModel,
  kSerial,
  kSlice,
  kHostname,
  kNode,
  kInstance,
  kName,
  kParts
};

struct Spelling {
  std::string_view name;
  Part part;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {"gpu", kIndex},           {"gpuid", kIndex},       {"gpuindex", kIndex},         {"uuid", kUuid},
    {"gpuuuid", kUuid},        {"pcibusid", kPci},      {"device", kDevice},          {"modelname", kModel},
    {"model", kModel},         {"gpumodel", kModel},    {"dcgmfidevserial", kSerial}, {"serial", kSerial},
    {"serialnumber", kSerial}, {"gpuserial", kSerial},  {"gpuiid", kSlice},           {"hostname", kHostname},
    {"host", kHostname},       {"node", kNode},         {"nodename", kNode},          {"kubernetesnode", kNode},
    {"k8snodename", kNode},    {"instance", kInstance},
});

std::optional<Part> PartOf(std::string_view name) {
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

}  // namespace

bool NamesContainer(std::string_view host) {
  constexpr std::size_t kShortIdBytes = 12;
  constexpr std::size_t kLongIdBytes = 64;
  const bool is_id = (host.size() == kShortIdBytes || host.size() == kLongIdBytes) &&
                     host.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return is_id || NamesExporter(host);
}

DcgmOrigin DcgmLabelReader::Read(const io::Labels& labels) {
  std::array<std::string_view, kParts> parts;
  for (const io::Label& label : labels) {
    const auto part = PartOf(label.name);
    if (part && parts[*part].empty() && !io::IsMissingCell(label.value)) parts[*part] = Trim(label.value);
  }
  if (parts[kUuid].empty() && !ParseIndex(parts[kIndex]) && EqualsIgnoreCase(parts[kIndex].substr(0, 3), "gpu"))
    parts[kUuid] = parts[kIndex];
  GpuIdentity gpu{.index = ParseIndex(parts[kIndex]),
                  .uuid = NormalizeUuid(parts[kUuid]),
                  .pci = NormalizePci(parts[kPci]),
                  .model = std::string(parts[kModel]),
                  .serial = NormalizeSerial(parts[kSerial])};
  if (!gpu.index) gpu.index = ParseIndex(parts[kDevice]);

  DcgmOrigin origin{.host = ChooseHost(parts[kHostname], parts[kNode], parts[kInstance]),
                    .slice = std::string(parts[kSlice]),
                    .metric_name = std::string(parts[kName])};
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

bool IsOriginLabel(std::string_view name) { return PartOf(name).has_value(); }

bool IsGpuLabel(std::string_view name) { return PartOf(name).value_or(kParts) <= kDevice; }

}  // namespace gputriage::sources
