#pragma once

#include <string>
#include <string_view>

#include "devices/http_client.h"

namespace gputriage::devices {

// Names of letters, digits and underscores between slashes, such as SupplyTemperatureControlCelsius/SetPoint.
bool IsRedfishProperty(std::string_view property);

// A numeric property of the resource at `url`. Both throw Error. A write is refused while its control loop is disabled.
double ReadRedfishProperty(const Url& url, const std::string& property, const HttpOptions& options);
void WriteRedfishProperty(const Url& url, const std::string& property, double value, const HttpOptions& options);

}  // namespace gputriage::devices
