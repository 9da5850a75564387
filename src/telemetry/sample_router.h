#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "io/input.h"
#include "model/sample_sink.h"
#include "telemetry/device_table.h"

namespace gputriage::telemetry {

// Takes samples that are plausible, inside the time window, and timed as kRound (a second a round), kElapsed or kUtc.
using SampleConsumer = std::function<void(std::span<const Sample>)>;

// Where the samples that a file gives for a host belong.
struct Placement {
  std::string host;
  TimeNs shift_ns = 0;  // for logs without a start time that are laid end to end
};
// Nothing drops the samples.
using PlaceHost = std::function<std::optional<Placement>(std::string_view host_in_file, bool is_node)>;

// What the labels of one file say about one of its hosts.
struct LabelEvidence {
  bool runs_pods = false;
  bool is_selected = false;
  // From the file's first labelled reading to its last, if pods of one namespace hold every series in it.
  std::optional<Interval> one_namespace;
};

// The sink that every reader writes to: settles identity, time and plausibility for one file.
class SampleRouter final : public SampleSink {
 public:
  SampleRouter(io::Input& input, DeviceTable& devices, PlaceHost place, SampleConsumer consume);

  DeviceId Gpu(std::string_view host, const GpuIdentity& gpu) override { return Register(host, false, gpu); }
  DeviceId Node(std::string_view host) override { return Register(host, true, {}); }
  HolderId Use(DeviceId device, const SeriesUse& use) override;
  void Add(std::span<Sample> samples) override;

  // Tells the input what was assumed and left out.
  void Finish();
  std::uint64_t SamplesOutsideWindow() const { return outside_window_; }
  // Of a device's readings before --since.
  std::optional<Interval> SeenEarlier(DeviceId device) const { return routes_[device].earlier; }
  LabelEvidence EvidenceFor(const std::string& host) const;

 private:
  struct Route {
    bool is_node = false;
    TimeNs shift_ns = 0;
    TimeNs rounds = 0;
    std::optional<Interval> earlier;
  };
  struct Implausible {
    std::uint64_t count = 0;
    double example = 0;
  };

  DeviceId Register(std::string_view host, bool is_node, const GpuIdentity& gpu);
  bool SettleTime(Sample& sample, Route& route);
  void DropImplausible(Sample& sample, MetricSet metrics, bool is_node);

  io::Input& input_;
  DeviceTable& devices_;
  PlaceHost place_;
  SampleConsumer consume_;
  std::vector<Route> routes_;
  TimeZone zone_;
  std::optional<TimeNs> previous_time_;
  std::uint32_t time_kinds_seen_ = 0;
  std::uint64_t outside_window_ = 0;
  std::array<Implausible, kMetricCount> implausible_;
  std::set<std::string> pod_hosts_;
  std::set<std::string> namespaces_;  // "" for a series without one
  std::set<HolderId> plain_pods_;
  bool is_selected_ = false;
  std::optional<Interval> labelled_;
};

}  // namespace gputriage::telemetry
