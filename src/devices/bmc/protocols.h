#pragma once

#include <memory>
#include <optional>

#include "devices/bmc.h"
#include "devices/url.h"

namespace gputriage::devices {

// Without a URL, this machine's own BMC.
std::unique_ptr<Bmc> OpenIpmi(const std::optional<Url>& url, const BmcOptions& options);
std::unique_ptr<Bmc> OpenRedfish(const Url& url, const BmcOptions& options);

}  // namespace gputriage::devices
