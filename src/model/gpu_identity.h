#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gputriage {

// What a source says about one GPU of a host. Any part may be unknown.
struct GpuIdentity {
  std::optional<int> index;
  std::string uuid;  // from NormalizeUuid
  std::string pci;   // from NormalizePci
  std::string model;
  std::string serial;  // of the board

  // Compares by UUID, else PCI address, else index: the first that both know.
  bool SameGpu(const GpuIdentity& other) const;
  // Takes from `other` the parts that are unknown here.
  void Complete(const GpuIdentity& other);
  // "GPU 5", or the PCI address or UUID where there is no index.
  std::string Label() const;
  // By index, then PCI address, then UUID.
  bool ListedBefore(const GpuIdentity& other) const;
};

// "GPU-" and lower case. Empty for text that names no GPU, such as a UUID blanked to zeros.
std::string NormalizeUuid(std::string_view text);
// "0000:9b:00" from "00000000:9B:00.0", "PCI:0000:9b:00" or "9b:00.0". Empty for anything else.
std::string NormalizePci(std::string_view text);

// The lower-case name before the first dot. An IP address stays whole.
std::string ShortHostName(std::string_view host);
// Equal names, or a short name and a full one that begins with it. An empty name is no host's.
bool SameHost(std::string_view a, std::string_view b);

// Nothing for a number that cannot be a GPU's index or a rank.
std::optional<int> AsGpuIndex(std::optional<std::int64_t> number);

}  // namespace gputriage
