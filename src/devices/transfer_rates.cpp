#include "devices/transfer_rates.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <mutex>

namespace gputriage::devices {
namespace {

constexpr std::size_t kLargestCopyBytes = std::size_t{128} << 20;

// A device's primary context, with one buffer in it.
class CopyEnd {
 public:
  CopyEnd(const cuda::Api& api, const CudaDevice& device, std::size_t most_bytes) : api_(api), device_(device.handle) {
    std::size_t total_bytes = 0;
    if (api.retain_context(&context, device_) != cuda::kSuccess) context = nullptr;
    if (context == nullptr || api.set_context(context) != cuda::kSuccess ||
        api.memory_info(&bytes, &total_bytes) != cuda::kSuccess)
      return;
    bytes = std::min(most_bytes, total_bytes / 16);
    if (api.allocate(&buffer, bytes) != cuda::kSuccess) buffer = 0;
  }
  ~CopyEnd() {
    if (buffer != 0 && api_.set_context(context) == cuda::kSuccess) api_.free(buffer);
    if (context != nullptr) api_.release_context(device_);
  }
  CopyEnd(const CopyEnd&) = delete;
  CopyEnd& operator=(const CopyEnd&) = delete;

  cuda::Handle context = nullptr;
  cuda::Pointer buffer = 0;
  std::size_t bytes = 0;

 private:
  const cuda::Api& api_;
  cuda::Device device_;
};

// The first copies wake the link, and others may be disturbed, so the fastest counts.
std::optional<double> BestGbPerS(const cuda::Api& api, std::size_t bytes, const std::function<cuda::Status()>& copy) {
  constexpr int kCopies = 8;
  double least_s = INFINITY;
  for (int i = 0; i < kCopies; ++i) {
    const auto start = std::chrono::steady_clock::now();
    if (copy() != cuda::kSuccess || api.synchronize() != cuda::kSuccess) return std::nullopt;
    least_s = std::min(least_s, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return static_cast<double>(bytes) / least_s / 1e9;
}

}  // namespace

TransferRates MeasureTransfers(const Cuda& cuda, const CudaDevice& device, std::span<const CudaDevice> peers) {
  static auto* const turn = new std::timed_mutex;  // never destroyed: a hung GPU's thread may hold it for ever
  const std::unique_lock lock(*turn, std::chrono::seconds(120));
  if (!lock) return {};
  const cuda::Api& api = cuda.Api();
  const CopyEnd own(api, device, kLargestCopyBytes);
  if (own.buffer == 0) return {};
  TransferRates rates;
  if (void* pinned = nullptr; api.pin(&pinned, own.bytes) == cuda::kSuccess) {
    rates.from_host_gb_per_s =
        BestGbPerS(api, own.bytes, [&] { return api.start_upload(own.buffer, pinned, own.bytes, nullptr); });
    api.unpin(pinned);
  }
  for (const CudaDevice& peer : peers) {
    const CopyEnd other(api, peer, own.bytes);
    if (other.buffer == 0 || api.set_context(own.context) != cuda::kSuccess ||
        api.enable_peer(other.context, 0) != cuda::kSuccess)
      continue;
    const auto copy = [&] {
      return api.copy_to_peer(other.buffer, other.context, own.buffer, own.context, other.bytes);
    };
    rates.to_peer_gb_per_s = std::max(rates.to_peer_gb_per_s, BestGbPerS(api, other.bytes, copy));
    api.disable_peer(other.context);
  }
  return rates;
}

}  // namespace gputriage::devices
