#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "devices/bmc/protocols.h"

namespace gputriage::devices {
namespace {

// Leaves a BMC that keeps failing alone for ever longer: it may be overloaded, or counting failed logins.
class BackingOff final : public Bmc {
 public:
  explicit BackingOff(std::unique_ptr<Bmc> bmc) : bmc_(std::move(bmc)) {}

  BmcReading Read() override {
    constexpr int kFreeFailures = 2;
    constexpr int kMostDoublings = 6;
    if (std::chrono::steady_clock::now() < next_try_) throw SystemError(last_error_);
    try {
      const BmcReading reading = bmc_->Read();
      failures_ = 0;
      return reading;
    } catch (const SystemError& error) {
      last_error_ = error.what();
      failures_ = std::min(failures_ + 1, kFreeFailures + kMostDoublings);
      if (failures_ > kFreeFailures) {
        next_try_ = std::chrono::steady_clock::now() + std::chrono::seconds(1 << (failures_ - kFreeFailures));
      }
      throw;
    }
  }

  std::string PowerSource() const override { return bmc_->PowerSource(); }

 private:
  std::unique_ptr<Bmc> bmc_;
  int failures_ = 0;
  std::chrono::steady_clock::time_point next_try_;
  std::string last_error_;
};

std::unique_ptr<Bmc> OpenProtocol(const BmcOptions& options) {
  const std::optional<Url> url = options.address == "local" ? std::nullopt : std::optional(ParseUrl(options.address));
  const bool is_ipmi = !url || (url->scheme == "ipmi" && url->path.empty());
  if (!is_ipmi && url->scheme != "https" && url->scheme != "http") {
    throw UsageError("a BMC's address is local, ipmi://HOST or https://HOST.");
  }
  if ((!options.ca_file.empty() || !options.verify_tls) && (!url || url->scheme != "https")) {
    throw UsageError("only an https:// address has a certificate to check.");
  }
  if (is_ipmi) return OpenIpmi(url, options);
  if (!options.power_sensor.empty())
    throw UsageError("a sensor can be named for IPMI only. For Redfish, add the chassis's path to the address.");
  return OpenRedfish(*url, options);
}

}  // namespace

std::unique_ptr<Bmc> OpenBmc(const BmcOptions& options) { return std::make_unique<BackingOff>(OpenProtocol(options)); }

}  // namespace gputriage::devices
