#pragma once

#include <span>
#include <vector>

#include "report/view.h"
#include "telemetry/digest.h"

namespace gputriage::views {

// Temperature, power and clock, leaving out a chart that has no data or a single moment.

// A line for each GPU, with its peaks.
std::vector<report::LineChart> ChartsByGpu(const telemetry::HostDigest& host);
// One GPU beside the median of the others on its node.
std::vector<report::LineChart> ChartsAgainstNode(const telemetry::Track& track, const telemetry::DeviceDigest& gpu);
// One line for all the GPUs of the hosts: their mean, and their range with peaks. It has at most `points` points.
std::vector<report::LineChart> ChartsOfAll(std::span<const telemetry::HostDigest> hosts, std::size_t points);
// One GPU's measured temperature beside a model's, which has a value for each span.
report::LineChart ChartAgainstModel(const telemetry::Track& track, const telemetry::DeviceDigest& gpu,
                                    std::span<const double> model_c);

}  // namespace gputriage::views
