#include "sources/kubernetes/gpu_resources.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "io/number.h"
#include "sources/tables/inventory.h"

namespace gputriage::sources::kubernetes {
namespace {

constexpr std::string_view kSharedEnding = "_shared";
constexpr std::string_view kMigResource = "nvidia_com_mig_";
constexpr std::string_view kProductLabel = "nvidia_com_gpu_product";
constexpr std::string_view kCountLabel = "nvidia_com_gpu_count";
constexpr std::string_view kGkeModelLabel = "cloud_google_com_gke_accelerator";
constexpr std::string_view kGkeClientsLabel = "cloud_google_com_gke_max_shared_clients_per_gpu";
constexpr std::string_view kGkeSliceLabel = "cloud_google_com_gke_gpu_partition_size";

std::string LabelText(const NodeSupply& node, std::string_view name) {
  const auto label = node.labels.find(std::string(name));
  return label == node.labels.end() ? "" : label->second;
}

std::optional<double> LabelCount(const NodeSupply& node, std::string_view name) {
  const auto count = io::ParseNumber(LabelText(node, name));
  return count && IsGpuCount(*count) ? count : std::nullopt;
}

std::string_view Unshared(std::string_view resource) {
  return resource.substr(0, resource.size() - (resource.ends_with(kSharedEnding) ? kSharedEnding.size() : 0));
}

struct MigSlice {
  double card_share = 1;
  double most_in_card = 1;
};

// Under the mixed strategy the resource names the profile, such as 3g.20gb. Under the single one a label does.
std::optional<MigSlice> SliceOf(std::string_view resource, const NodeSupply& node) {
  std::string profile = LabelText(node, kGkeSliceLabel);
  const std::string product = LabelText(node, kProductLabel);
  if (const std::size_t at = product.find("-MIG-"); at != std::string::npos) profile = product.substr(at);
  if (resource.starts_with(kMigResource)) profile = resource;
  profile = MetricSpelling(profile);
  const auto number_before = [&](std::string_view unit) -> std::optional<double> {
    for (const std::string_view word : Split(profile, '_')) {
      const auto number = word.ends_with(unit) ? io::ParseNumber(word.substr(0, word.size() - unit.size())) : 0.0;
      if (number && IsGpuCount(*number)) return number;
    }
    return std::nullopt;
  };
  const auto size = number_before("c") ? number_before("c") : number_before("g");
  if (!size) return std::nullopt;
  const std::string model = GpuModel(node);
  const double card_size = Contains(model, "A30") || Contains(model, "RTX") ? 4 : 7;
  double most = std::floor(card_size / *size);
  const auto card_gb = MemoryOfModel(model);
  const auto slice_gb = number_before("gb");
  if (card_gb && slice_gb && !number_before("c")) most = std::min(most, std::round(*card_gb / *slice_gb));
  return MigSlice{std::min(1.0, *size / card_size), std::max(1.0, most)};
}

std::optional<double> Replicas(const std::string& resource, const NodeSupply& node) {
  const std::string unshared(Unshared(resource));
  // Where shared GPUs have a name of their own, those under the plain name are whole.
  if (resource == unshared && node.capacity.contains(unshared + std::string(kSharedEnding))) return 1;
  if (const auto replicas = LabelCount(node, unshared + "_replicas")) return replicas;
  if (const auto clients = LabelCount(node, kGkeClientsLabel)) return clients;
  const auto devices = LabelCount(node, unshared + "_count");
  const auto offered = node.capacity.find(resource);
  if (devices && offered != node.capacity.end() && offered->second > *devices)
    return std::ceil(offered->second / *devices);
  return resource == unshared ? std::optional(1.0) : std::nullopt;
}

}  // namespace

std::string MetricSpelling(std::string_view name) {
  std::string spelling(name);
  std::ranges::replace_if(
      spelling, [](char c) { return !IsLetter(c) && !IsDigit(c); }, '_');
  return spelling;
}

bool IsGpuResource(std::string_view resource) {
  return Unshared(resource) == "nvidia_com_gpu" || resource.starts_with(kMigResource) || resource == "amd_com_gpu";
}

bool IsGpuLabel(std::string_view label) {
  if (label.starts_with("nvidia_com_"))
    return label == kProductLabel || label.ends_with("_count") || label.ends_with("_replicas");
  return label == kGkeModelLabel || label == kGkeClientsLabel || label == kGkeSliceLabel;
}

bool IsGpuCount(double count) { return count >= 1 && count <= 1e5 && count == std::floor(count); }

std::optional<double> CardShare(const std::string& resource, const NodeSupply& node) {
  const auto replicas = Replicas(resource, node);
  if (!replicas) return std::nullopt;
  return SliceOf(resource, node).value_or(MigSlice()).card_share / *replicas;
}

std::optional<int> PhysicalGpus(const NodeSupply& node) {
  const auto uniform_slice = SliceOf("", node);
  // The label outlasts a device plugin that is down. Under the single strategy it counts slices.
  if (const auto count = LabelCount(node, kCountLabel))
    return static_cast<int>(std::ceil(*count / uniform_slice.value_or(MigSlice()).most_in_card));
  double cards = 0;
  for (const auto& [resource, count] : node.capacity) {
    const auto share = CardShare(resource, node);
    if (!share) return std::nullopt;
    cards += count * *share;
  }
  if (uniform_slice) cards /= uniform_slice->card_share * uniform_slice->most_in_card;
  return static_cast<int>(std::ceil(std::min(cards, 1e5) - 1e-6));
}

std::string GpuModel(const NodeSupply& node) {
  const std::string product = LabelText(node, kProductLabel);
  if (product.empty()) return LabelText(node, kGkeModelLabel);
  return product.substr(0, std::min(product.find("-MIG-"), product.find("-SHARED")));
}

}  // namespace gputriage::sources::kubernetes
