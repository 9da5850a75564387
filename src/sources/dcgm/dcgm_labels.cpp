#include "sources/dcgm/dcgm_labels.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/text.h"
#include "io/number.h"

namespace gputriage::sources {
namespace {

// Those that tell GPUs apart come first.
enum Part : std::uint8_t { kIndex, kUuid, kPci, kDevice, kModel, kSlice, kHostname, kNode, kInstance, kName, kParts };

struct Spelling {
  std::string_view name;
  Part part;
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
    {"gpuiid", kSlice},
    {"hostname", kHostname},
    {"host", kHostname},
    {"node", kNode},
    {"nodename", kNode},
    {"kubernetesnode", kNode},
    {"k8snodename", kNode},
    {"instance", kInstance},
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

std::string ChooseHost(std::string_view hostname, std::string_view node, std::string_view instance) {
  // On Kubernetes the exporter may report its own pod's name, which changes whenever the pod is replaced.
  const bool names_pod = Contains(hostname, "dcgm-exporter");
  for (const std::string_view host : {names_pod ? node : hostname, node, hostname, WithoutPort(instance)}) {
    const bool is_loopback =
        host == "localhost" || host == "localhost.localdomain" || host == "127.0.0.1" || host == "::1";
    if (!host.empty() && !is_loopback) return std::string(host);
  }
  return "";
}

// "3", "gpu3" or "nvidia3".
std::optional<int> ParseIndex(std::string_view text) {
  for (const std::string_view prefix : {"nvidia", "gpu"}) {
    if (EqualsIgnoreCase(text.substr(0, prefix.size()), prefix)) text.remove_prefix(prefix.size());
  }
  return AsGpuIndex(io::ParseInteger(text));
}

}  // namespace

DcgmOrigin ReadDcgmLabels(const io::Labels& labels) {
  std::array<std::string_view, kParts> parts;
  for (const io::Label& label : labels) {
    const auto part = PartOf(label.name);
    if (part && parts[*part].empty() && !io::IsMissingCell(label.value)) parts[*part] = Trim(label.value);
  }
  if (parts[kUuid].empty() && parts[kIndex].starts_with("GPU-")) parts[kUuid] = parts[kIndex];
  GpuIdentity gpu{.index = ParseIndex(parts[kIndex]),
                  .uuid = NormalizeUuid(parts[kUuid]),
                  .pci = NormalizePci(parts[kPci]),
                  .model = std::string(parts[kModel])};
  if (!gpu.index) gpu.index = ParseIndex(parts[kDevice]);

  DcgmOrigin origin{.host = ChooseHost(parts[kHostname], parts[kNode], parts[kInstance]),
                    .slice = std::string(parts[kSlice]),
                    .metric_name = std::string(parts[kName])};
  if (gpu.index || !gpu.uuid.empty() || !gpu.pci.empty()) origin.gpu = std::move(gpu);
  return origin;
}

bool IsOriginLabel(std::string_view name) { return PartOf(name).has_value(); }

bool IsGpuLabel(std::string_view name) { return PartOf(name).value_or(kParts) <= kDevice; }

}  // namespace gputriage::sources
