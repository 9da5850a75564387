#include "model/gpu_identity.h"

#include <fmt/core.h>

#include <charconv>
#include <climits>
#include <tuple>
#include <utility>
#include <vector>

#include "base/limits.h"
#include "base/text.h"

namespace gputriage {

bool GpuIdentity::SameGpu(const GpuIdentity& other) const {
  if (!uuid.empty() && !other.uuid.empty()) return uuid == other.uuid;
  if (!serial.empty() && !other.serial.empty() && serial != other.serial) return false;
  if (!pci.empty() && !other.pci.empty()) return pci == other.pci;
  if (index && other.index) return index == other.index;
  const auto is_anonymous = [](const GpuIdentity& gpu) { return !gpu.index && gpu.uuid.empty() && gpu.pci.empty(); };
  return is_anonymous(*this) && is_anonymous(other);
}

void GpuIdentity::Complete(const GpuIdentity& other) {
  if (!index) index = other.index;
  if (uuid.empty()) uuid = other.uuid;
  if (pci.empty()) pci = other.pci;
  if (model.empty()) model = other.model;
  if (serial.empty()) serial = other.serial;
}

std::string GpuIdentity::Label() const {
  if (index) return fmt::format("GPU {}", *index);
  if (!pci.empty()) return "GPU " + pci;
  return uuid.empty() ? "GPU" : uuid;
}

bool GpuIdentity::ListedBefore(const GpuIdentity& other) const {
  return std::forward_as_tuple(index.value_or(INT_MAX), pci, uuid) <
         std::forward_as_tuple(other.index.value_or(INT_MAX), other.pci, other.uuid);
}

std::string NormalizeUuid(std::string_view text) {
  std::string uuid = ToLower(Trim(text));
  if (uuid.starts_with("gpu_")) return uuid;  // a pseudonym, which its owner must be able to search for
  if (uuid.starts_with("gpu-")) uuid.erase(0, 4);
  if (uuid.starts_with('[') || uuid == "n/a" || uuid.find_first_not_of("0-") == std::string::npos) return "";
  return "GPU-" + uuid;
}

std::string NormalizePci(std::string_view text) {
  text = Trim(text);
  if (EqualsIgnoreCase(text.substr(0, 4), "pci:")) text.remove_prefix(4);
  const bool has_function = Contains(text, ".");
  std::vector<unsigned> parts;
  for (const std::string_view part : Split(text.substr(0, text.find('.')), ':')) {
    unsigned value = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), value, 16);
    if (error != std::errc() || end != part.data() + part.size()) return "";
    parts.push_back(value);
  }
  // lspci leaves out the domain (9b:00.0); very old drivers leave out the device (0000:05).
  if (parts.size() == 2) parts.insert(has_function ? parts.begin() : parts.end(), 0);
  return parts.size() == 3 ? fmt::format("{:04x}:{:02x}:{:02x}", parts[0], parts[1], parts[2]) : "";
}

std::string ShortHostName(std::string_view host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos || Contains(host, ":");
  return ToLower(is_address ? host : host.substr(0, host.find('.')));
}

bool SameHost(std::string_view a, std::string_view b) {
  return !a.empty() &&
         (EqualsIgnoreCase(a, b) || EqualsIgnoreCase(a, ShortHostName(b)) || EqualsIgnoreCase(ShortHostName(a), b));
}

std::optional<int> AsGpuIndex(std::optional<std::int64_t> number) {
  return number && *number >= 0 && std::cmp_less(*number, kMaxGpus) ? std::optional<int>(*number) : std::nullopt;
}

}  // namespace gputriage
