// The targets whose input is a server's reply. Clients talk only to the mocks that are started here.

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "devices/bmc.h"
#include "devices/engine_metrics.h"
#include "devices/haproxy.h"
#include "devices/http_server.h"
#include "energy/control/engine_tracker.h"
#include "fuzz/targets.h"
#include "io/descriptor.h"
#include "io/json.h"
#include "sources/bmc/ipmi_text.h"
#include "sources/bmc/sensor_names.h"

namespace gputriage::fuzz {
namespace {

// Answers each path with the part of the input at the same position.
class MockServer {
 public:
  explicit MockServer(const std::vector<std::string>& paths) : server_({}, Routes(paths)) {}

  std::string Serve(const std::vector<std::string_view>& bodies) {
    const std::lock_guard lock(mutex_);
    bodies_.assign(bodies.begin(), bodies.end());
    return server_.Address();
  }

 private:
  std::vector<devices::HttpRoute> Routes(const std::vector<std::string>& paths) {
    std::vector<devices::HttpRoute> routes;
    for (std::size_t i = 0; i < paths.size(); ++i) {
      routes.push_back({paths[i], [this, i] {
                          const std::lock_guard lock(mutex_);
                          return i < bodies_.size() ? devices::HttpReply{.body = bodies_[i]} : devices::HttpReply{404};
                        }});
    }
    return routes;
  }

  std::mutex mutex_;
  std::vector<std::string> bodies_;
  devices::HttpServer server_;
};

void Prometheus(std::string_view bytes) {
  static MockServer server(
      {"/api/v1/label/__name__/values", "/api/v1/labels", "/api/v1/label/Hostname/values", "/api/v1/query_range"});
  const std::vector<std::string_view> bodies = SplitParts(bytes);
  io::JsonParser parser;
  for (const std::string_view body : bodies) {
    // The client would wait and ask again.
    if (parser.Parse(body).Member("status").String() != "success") throw InputError("not a whole reply");
  }
  RunCommand(
      "summary", {},
      {{"--prometheus", server.Serve(bodies)}, {"--since", "2026-03-01T12:00Z"}, {"--until", "2026-03-01T12:10Z"}},
      bytes);
}

void Redfish(std::string_view bytes) {
  const std::string chassis = "/redfish/v1/Chassis";
  static MockServer server({chassis, chassis + "/1", chassis + "/1/Power", chassis + "/1/Thermal",
                            chassis + "/1/Sensors", chassis + "/1/Sensors/total_power"});
  const devices::BmcReading reading = devices::OpenBmc({.address = server.Serve(SplitParts(bytes))})->Read();
  Require(std::isfinite(reading.power_w.value_or(0) + reading.inlet_c.value_or(0)), "a reading is finite");
}

void Ipmi(std::string_view text) {
  std::vector<std::string> names;
  for (const std::string_view line : Split(text, '\n')) {
    if (const auto row = sources::ParseSensorRow(line)) names.emplace_back(row->name);
  }
  sources::NodePowerSensors(names);
  sources::InletSensor(names);
  Require(std::isfinite(sources::ParseDcmiPower(text).value_or(0)), "a reading is finite");
}

void Haproxy(std::string_view reply) {
  const std::string path = WriteScratch("haproxy", "") + ".sock";
  unlink(path.c_str());
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const io::Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  Require(bind(listener.Get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
              listen(listener.Get(), 1) == 0,
          "the mock listens");
  const std::jthread mock([&](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { shutdown(listener.Get(), SHUT_RDWR); });
    while (!stop.stop_requested()) {
      const io::Descriptor client(accept(listener.Get(), nullptr, nullptr));
      std::array<char, 256> command{};
      if (read(client.Get(), command.data(), command.size()) > 0)
        send(client.Get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  });
  const devices::Haproxy haproxy(path);
  if (Contains(reply, ",")) return Require(haproxy.MaxConnections("llama/a") >= 0, "a limit is not negative");
  const int weight = haproxy.Weight("llama/a");
  Require(weight >= 0 && weight <= 256, "a weight is one that HAProxy can hold");
}

void Engine(std::string_view bytes) {
  control::EngineTracker tracker;
  double time_s = 0;
  for (const std::string_view scrape : SplitParts(bytes)) {
    const auto metrics = devices::ParseEngineMetrics(scrape, 2, 0.1);
    if (!metrics) throw InputError("no usable scrape");
    tracker.Add(*metrics, ++time_s);
    const auto& load = tracker.Load();
    for (const double figure :
         {load.waiting, load.running, load.kv_share, load.total.requests_with_gaps, load.total.slow_requests,
          load.total.late_first_tokens, load.backlog_tokens, load.context_tokens})
      Require(std::isfinite(figure) && figure >= 0, "the controller is given no impossible load");
  }
}

}  // namespace

std::vector<Target> ReplyTargets() {
  return {{"prometheus-reply", Prometheus},
          {"redfish-reply", Redfish},
          {"ipmi-reply", Ipmi},
          {"haproxy-reply", Haproxy},
          {"engine-reply", Engine}};
}

}  // namespace gputriage::fuzz
