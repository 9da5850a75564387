// Against a server on loopback. TLS and IPMI are in tests/integration/test_node_power.py.
#include <gmock/gmock.h>
#include <httplib.h>

#include <atomic>
#include <thread>

#include "base/error.h"
#include "devices/bmc.h"
#include "devices/http_client.h"

namespace gputriage::devices {
namespace {

using httplib::Request;
using httplib::Response;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class Server {
 public:
  explicit Server(const httplib::Server::Handler& handler) {
    const auto counted = [this, handler](const Request& request, Response& response) {
      ++requests_;
      handler(request, response);
    };
    server_.Get(".*", counted).Patch(".*", counted);
    address_ = "http://127.0.0.1:" + std::to_string(server_.bind_to_any_port("127.0.0.1"));
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::yield();
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    server_.stop();
    thread_.join();
  }

  const std::string& Address() const { return address_; }
  int Requests() const { return requests_; }

 private:
  httplib::Server server_;
  std::thread thread_;
  std::string address_;
  std::atomic<int> requests_ = 0;
};

void Echo(const Request& request, Response& response) {
  response.body = request.method + " " + request.target + " " + request.get_header_value("Authorization") + " " +
                  request.get_header_value("X-Tenant") + " " + request.body;
}

TEST(Url, IsSplitOrRefusedWithoutBeingRepeated) {
  const Url url = ParseUrl("HTTPS://[::1]:8443/redfish/v1/");
  EXPECT_EQ(url.host, "::1");
  EXPECT_EQ(url.Origin(), "https://[::1]:8443");
  EXPECT_EQ(url.path, "/redfish/v1");
  for (const char* text :
       {"https://me:hunter2@bmc", "hunter2", "https://bmc:hunter2", "https://bmc:0", "ipmi://-hunter2", "https://"}) {
    EXPECT_THAT([&] { ParseUrl(text); }, ThrowsMessage<UsageError>(Not(HasSubstr("hunter2")))) << text;
  }
}

TEST(HttpClient, SendsMethodsHeadersAndCredentials) {
  const Server server(Echo);
  HttpClient basic(ParseUrl(server.Address()), {.user = "Aladdin", .password = "open sesame"});
  EXPECT_EQ(basic.Get("/a?q=x%20y+z").body,
            "GET /a?q=x%20y+z Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==  ");  // RFC 7617's example
  HttpClient bearer(ParseUrl(server.Address()), {.bearer_token = "abc", .headers = {{"X-Tenant", "t1"}}});
  EXPECT_EQ(bearer.Patch("/c", "text/plain", "two").body, "PATCH /c Bearer abc t1 two");
  EXPECT_THROW(bearer.Get("/a\r\nX: 1"), SystemError);
  EXPECT_THROW(HttpClient(ParseUrl(server.Address()), {.bearer_token = "abc\n"}), UsageError);
}

TEST(HttpClient, FollowsRedirectsWithinTheServerOnly) {
  const Server other(Echo);
  const Server server([&](const Request& request, Response& response) {
    if (request.path == "/near") response.set_redirect("/here", 308);
    if (request.path == "/far") response.set_redirect(other.Address() + "/here");
    if (request.path == "/loop") response.set_redirect("/loop");
    if (request.path == "/here") response.body = "arrived";
  });
  HttpClient client(ParseUrl(server.Address()), {});
  EXPECT_EQ(client.Get("/near").body, "arrived");
  EXPECT_THAT([&] { client.Get("/far"); }, ThrowsMessage<SystemError>(HasSubstr("another address")));
  EXPECT_THAT([&] { client.Get("/loop"); }, ThrowsMessage<SystemError>(HasSubstr("too many")));
  EXPECT_EQ(other.Requests(), 0);
}

TEST(HttpClient, LeavesARedirectsEncodingAsItIs) {
  const std::string target = "/here?q=a%2Bb%26c%20d%2541";
  for (const bool is_absolute : {false, true}) {
    const Server server([&](const Request& request, Response& response) {
      if (request.path == "/here") return Echo(request, response);
      response.set_redirect((is_absolute ? "http://" + request.get_header_value("Host") : "") + target, 307);
    });
    HttpClient client(ParseUrl(server.Address()), {.bearer_token = "abc"});
    EXPECT_EQ(client.Patch("/", "text/plain", "two").body, "PATCH " + target + " Bearer abc  two");
    EXPECT_EQ(client.Get("/").body, "GET " + target + " Bearer abc  ");
  }
}

TEST(HttpClient, LimitsTheSizeOfAnAnswer) {
  const Server server([](const Request&, Response& response) { response.body = std::string(1000, 'x'); });
  EXPECT_EQ(HttpClient(ParseUrl(server.Address()), {.max_body_bytes = 1000}).Get("/").body.size(), 1000U);
  HttpClient client(ParseUrl(server.Address()), {.max_body_bytes = 999});
  EXPECT_THAT([&] { client.Get("/"); }, ThrowsMessage<SystemError>(HasSubstr("larger than 999 bytes")));
}

TEST(HttpClient, GivesUpOnAnAnswerThatTricklesForEver) {
  const Server server([](const Request&, Response& response) {
    response.set_chunked_content_provider("text/plain", [](std::size_t, httplib::DataSink& sink) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      return sink.write("x", 1);
    });
  });
  HttpClient client(ParseUrl(server.Address()), {.timeout_s = 0.2});
  EXPECT_THAT([&] { client.Get("/"); }, ThrowsMessage<SystemError>(HasSubstr("within 0.2 s")));
}

// Paths are relative to the collection of chassis, for which "~" stands in the members.
httplib::Server::Handler Redfish(std::map<std::string, std::string> resources) {
  return [resources = std::move(resources)](const Request& request, Response& response) {
    const std::string root = "/redfish/v1/Chassis";
    const auto found = resources.find(request.path.substr(root.size()));
    response.status = found == resources.end() ? 404 : 200;
    if (found == resources.end()) return;
    response.body = R"({"@odata.id":")" + request.path + "\",";
    for (const char c : found->second) response.body += c == '~' ? R"("@odata.id":")" + root : std::string(1, c);
    response.body += "}";
  };
}

TEST(RedfishBmc, ReadsTheNewSchemaAndPassesOverParts) {
  const Server server(Redfish({
      {"", R"("Members":[{~/HGX_Chassis_0"},{~/Tray"},{~/Main"}])"},
      {"/HGX_Chassis_0", R"("EnvironmentMetrics":{~/HGX_Chassis_0/EnvironmentMetrics"})"},
      {"/HGX_Chassis_0/EnvironmentMetrics", R"("PowerWatts":{"Reading":4000})"},
      {"/Tray", R"("ChassisType":"Module","Power":{~/Tray/Power"})"},
      {"/Tray/Power", R"("PowerControl":[{"PowerConsumedWatts":90}])"},
      {"/Main", R"("EnvironmentMetrics":{~/Main/EnvironmentMetrics"},"ThermalSubsystem":{~/Main/ThermalSubsystem"})"},
      {"/Main/EnvironmentMetrics", R"("PowerWatts":{"Reading":5600.5})"},
      {"/Main/ThermalSubsystem/ThermalMetrics", R"("TemperatureSummaryCelsius":{"Intake":{"Reading":21}})"},
  }));
  const BmcReading reading = OpenBmc({.address = server.Address()})->Read();
  EXPECT_EQ(reading.power_w, 5600.5);
  EXPECT_EQ(reading.inlet_c, 21);
}

TEST(RedfishBmc, FallsBackToASensorWherePowerControlIsEmpty) {
  const Server server(Redfish({
      {"", R"("Members":[{~/A"}])"},
      {"/A", R"("Power":{~/A/Power"},"Sensors":{~/A/Sensors"})"},
      {"/A/Power", R"("PowerControl":[{"PowerMetrics":{"AverageConsumedWatts":0}}])"},
      {"/A/Sensors", R"("Members":[{~/A/Sensors/PWR_PSU0"},{~/A/Sensors/PWR_SYSTEM"}])"},
      {"/A/Sensors/PWR_PSU0", R"("Name":"PWR_PSU0","ReadingUnits":"W","Reading":400)"},
      {"/A/Sensors/PWR_SYSTEM", R"("Name":"PWR_SYSTEM","ReadingUnits":"W","Reading":2300)"},
  }));
  const auto bmc = OpenBmc({.address = server.Address()});
  const BmcReading reading = bmc->Read();
  EXPECT_EQ(reading.power_w, 2300);
  EXPECT_EQ(reading.inlet_c, std::nullopt);
  EXPECT_EQ(bmc->PowerSource(), "Redfish /redfish/v1/Chassis/A/Sensors/PWR_SYSTEM");
}

TEST(RedfishBmc, UsesWhatTheAccountMayRead) {
  const auto read = [](const std::string& forbidden) {
    const auto serve = Redfish({
        {"", R"("Members":[{~/A"}])"},
        {"/A", R"("EnvironmentMetrics":{~/A/EnvironmentMetrics"},"Power":{~/A/Power"},"Sensors":{~/A/Sensors"})"},
        {"/A/Power", R"("PowerControl":[{"PowerConsumedWatts":3000,"Status":{"State":"Degraded"}}])"},
    });
    const Server server([&](const Request& request, Response& response) {
      serve(request, response);
      if (request.path.ends_with(forbidden)) response.status = 403;
    });
    return OpenBmc({.address = server.Address()})->Read().power_w;
  };
  EXPECT_EQ(read("/EnvironmentMetrics"), 3000);
  EXPECT_EQ(read("/Sensors"), 3000);
  EXPECT_THAT([&] { read("/Power"); }, ThrowsMessage<SystemError>(HasSubstr("Power answered with HTTP status 403")));
}

TEST(RedfishBmc, AsksWhichOfSeveralChassisIsTheNode) {
  const Server server(Redfish({
      {"", R"("Members":[{~/A"},{~/B"}])"},
      {"/A", R"("Power":{~/A/Power"})"},
      {"/A/Power", R"("PowerControl":[{"PowerConsumedWatts":9000}])"},
      {"/B", R"("Power":{~/B/Power"})"},
      {"/B/Power", R"("PowerControl":[{"PowerConsumedWatts":3000}])"},
  }));
  EXPECT_THAT([&] { OpenBmc({.address = server.Address()})->Read(); },
              ThrowsMessage<SystemError>(HasSubstr("/redfish/v1/Chassis/B")));
  EXPECT_EQ(OpenBmc({.address = server.Address() + "/redfish/v1/Chassis/B"})->Read().power_w, 3000);
}

TEST(RedfishBmc, TriesAWrongPasswordOnceAndLeavesAFailingBmcAlone) {
  for (const auto& [status, most_requests] : {std::pair(401, 1), std::pair(503, 4)}) {
    const Server server([code = status](const Request&, Response& response) { response.status = code; });
    const auto bmc = OpenBmc({.address = server.Address(), .user = "me", .password = "hunter2"});
    for (int i = 0; i < 10; ++i)
      EXPECT_THAT([&] { bmc->Read(); }, ThrowsMessage<SystemError>(Not(HasSubstr("hunter2"))));
    EXPECT_LE(server.Requests(), most_requests);
  }
}

TEST(Bmc, RefusesOptionsThatCannotWork) {
  for (const BmcOptions& options : std::vector<BmcOptions>{
           {.address = ""},
           {.address = "ftp://127.0.0.1"},
           {.address = "ipmi://127.0.0.1"},
           {.address = "ipmi://127.0.0.1", .user = "me", .password = std::string(21, 'x')},
           {.address = "http://127.0.0.1", .verify_tls = false},
           {.address = "https://127.0.0.1", .power_sensor = "Total"},
           {.address = "https://127.0.0.1", .ca_file = "/no/such/file"},
       }) {
    EXPECT_THROW(OpenBmc(options), UsageError) << options.address;
  }
}

}  // namespace
}  // namespace gputriage::devices
