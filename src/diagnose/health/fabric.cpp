#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "diagnose/health/health.h"
#include "stats/descriptive.h"

// The rules for nccl-tests, InfiniBand ports and NVLinks.
namespace gputriage::diagnose {
namespace {

constexpr double kMib = 1 << 20;

// Four fifths of the pass marks of Microsoft's azurehpc-health-checks, for an all-reduce on eight SXM GPUs.
std::optional<double> LeastBandwidthOf(const BandwidthRun& run) {
  if (run.ranks != 8 || run.hosts.size() > 1 || !run.is_all_reduce || run.steps.back().size_bytes < 1024 * kMib)
    return std::nullopt;
  if (Contains(run.model, "A100-SXM")) return 0.8 * 228;
  // Without NVLink SHARP, a healthy Hopper node reaches only some 360 GB/s.
  if (Contains(run.model, "H100 80GB HBM3") || run.model.ends_with("H200")) return 0.8 * 360;
  return std::nullopt;
}

double LikeRunsGbPerS(const BandwidthRun& run, const std::vector<BandwidthRun>& runs) {
  std::vector<double> others;
  for (const BandwidthRun& other : runs) {
    if (other.hosts != run.hosts && other.hosts.size() == run.hosts.size() && other.ranks == run.ranks &&
        other.model == run.model && other.is_all_reduce == run.is_all_reduce && !other.steps.empty() &&
        other.steps.back().size_bytes == run.steps.back().size_bytes)
      others.push_back(other.steps.back().bus_gb_per_s);
  }
  return others.size() >= 2 ? stats::Median(others) : 0;
}

std::optional<Condition> JudgeRun(const BandwidthRun& run, const std::vector<BandwidthRun>& runs) {
  Condition condition{.host = run.hosts.size() == 1 ? run.hosts[0] : "",
                      .part = run.hosts.empty() ? run.file : ListSome(run.hosts, 4)};
  const auto is = [&](Ailment ailment, double figure, double reference) {
    condition.ailment = ailment;
    condition.figure = figure;
    condition.reference = reference;
    return condition;
  };
  if (run.wrong_values > 0) return is(Ailment::kWrongValues, run.wrong_values, 0);
  if (!run.failure.empty() || run.steps.empty()) {
    condition.part = "nccl-tests on " + condition.part;
    condition.quote = run.failure;
    return is(Ailment::kTestDidNotRun, 0, 0);
  }
  // Small messages measure latency, and the mean over all sizes says nothing.
  const BandwidthRun::Step& largest = run.steps.back();
  if (largest.size_bytes < 64 * kMib) return std::nullopt;
  const double peak = std::ranges::max(run.steps, std::less(), &BandwidthRun::Step::bus_gb_per_s).bus_gb_per_s;
  if (largest.bus_gb_per_s < 0.5 * peak) return is(Ailment::kBandwidthCollapse, largest.bus_gb_per_s, peak);
  if (const auto least = LeastBandwidthOf(run); least && peak < *least) return is(Ailment::kLowBandwidth, peak, *least);
  const double usual = LikeRunsGbPerS(run, runs);
  if (largest.bus_gb_per_s < 0.8 * usual) return is(Ailment::kBandwidthBelowOthers, largest.bus_gb_per_s, usual);
  return std::nullopt;
}

// How the ports of one name, or one host's ports of one type, stand.
struct PortGroup {
  std::size_t up = 0;
  std::size_t down = 0;
  std::map<double, std::size_t> rates;

  double UsualRate() const {
    const auto usual = std::ranges::max_element(rates, std::less(), [](const auto& entry) { return entry.second; });
    return usual != rates.end() && usual->second >= 2 && 2 * usual->second > up ? usual->first : 0;
  }
};

}  // namespace

std::vector<Condition> JudgeBandwidth(const std::vector<BandwidthRun>& runs) {
  std::vector<Condition> conditions;
  for (const BandwidthRun& run : runs) {
    if (auto condition = JudgeRun(run, runs)) conditions.push_back(std::move(*condition));
  }
  return conditions;
}

std::vector<Condition> JudgePorts(const std::vector<NetworkPort>& ports) {
  constexpr double kLeastErrors = 100;
  std::map<std::string, PortGroup> by_name;
  std::map<std::pair<std::string, std::string>, PortGroup> by_host;
  for (const NetworkPort& port : ports) {
    for (PortGroup* group : {&by_name[port.name], &by_host[{port.host, port.type}]}) {
      ++(port.state == "Active" ? group->up : group->down);
      if (port.state == "Active") ++group->rates[port.rate_gbit_per_s];
    }
  }
  std::vector<Condition> conditions;
  for (const NetworkPort& port : ports) {
    const auto add = [&](Ailment ailment, double figure = 0, double reference = 0) {
      conditions.push_back({ailment, port.host, {}, port.name, figure, reference, port.state});
    };
    // Unused ports are down too. The same port of other nodes tells best, and else the node's like ports.
    const PortGroup& namesakes = by_name[port.name];
    const bool has_namesakes = namesakes.up + namesakes.down >= 3;
    const PortGroup& peers = has_namesakes ? namesakes : by_host[{port.host, port.type}];
    if (port.new_link_downs > 0) {
      add(Ailment::kPortFlaps, port.new_link_downs);
    } else if (port.new_errors >= kLeastErrors) {
      add(Ailment::kPortErrors, port.new_errors);
    } else if (port.state == "Active") {
      if (port.rate_gbit_per_s < peers.UsualRate() && (has_namesakes || peers.rates.at(port.rate_gbit_per_s) == 1))
        add(Ailment::kPortSlow, port.rate_gbit_per_s, peers.UsualRate());
    } else if (!port.state.empty()) {
      const bool is_odd = has_namesakes ? peers.up > peers.down : peers.down == 1 && peers.up >= 3;
      if (is_odd || port.state != "Down") {
        add(Ailment::kPortDown);
      } else if (!has_namesakes) {
        add(Ailment::kPortUnused);
      }
    }
  }
  return conditions;
}

std::vector<Condition> JudgeNvlinks(const std::vector<NvlinkListing>& listings) {
  std::map<std::pair<std::string, std::string>, int> most_active;
  for (const NvlinkListing& listing : listings) {
    int& most = most_active[{listing.host, listing.gpu.model}];
    most = std::max(most, listing.active);
  }
  std::vector<Condition> conditions;
  for (const NvlinkListing& listing : listings) {
    // A card without a bridge has no active link, and one with a bridge may use only some.
    const int lacking = most_active[{listing.host, listing.gpu.model}] - listing.active;
    const bool is_on_baseboard = Contains(listing.gpu.model, "SXM") || Contains(listing.gpu.model, "HBM");
    const bool is_short = lacking > 0 && (listing.active > 0 || (listing.inactive > 0 && is_on_baseboard));
    if (is_short || (listing.inactive > 0 && listing.active > 2 * listing.inactive))
      conditions.push_back(
          {Ailment::kNvlinkDown, listing.host, listing.gpu, "", 1.0 * std::max(lacking, listing.inactive)});
    if (listing.errors > 0)
      conditions.push_back({Ailment::kOldNvlinkErrors, listing.host, listing.gpu, "", listing.errors});
  }
  return conditions;
}

}  // namespace gputriage::diagnose
