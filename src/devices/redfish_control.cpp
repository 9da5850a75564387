#include "devices/redfish_control.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "io/json.h"

namespace gputriage::devices {
namespace {

[[noreturn]] void Fail(const Url& url, std::string_view problem) {
  throw SystemError(fmt::format("{}{}: {}.", url.Origin(), Printable(url.path), problem));
}

struct Property {
  double value = 0;
  bool disabled = false;
  std::string etag;
};

Property Fetch(HttpClient& client, const Url& url, const std::string& property) {
  const HttpResponse response = client.Get(url.path);
  if (!response.Succeeded()) Fail(url, fmt::format("reading gave HTTP status {}", response.status));
  io::JsonParser parser;
  const io::JsonValue resource = parser.Parse(response.body);
  io::JsonValue control;
  io::JsonValue member = resource;
  for (const std::string_view name : Split(property, '/')) {
    control = member;
    member = control.Member(name);
  }
  const std::optional<double> value = member.Number();
  if (!value) Fail(url, fmt::format("it has no number at {}", property));
  return {
      .value = *value,
      .disabled = control.Member("ControlMode").String() == "Disabled",
      .etag = Printable(response.etag.empty() ? resource.Member("@odata.etag").String().value_or("") : response.etag)};
}

}  // namespace

bool IsRedfishProperty(std::string_view property) {
  return std::ranges::all_of(Split(property, '/'), [](std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; });
  });
}

double ReadRedfishProperty(const Url& url, const std::string& property, const HttpOptions& options) {
  HttpClient client(url, options);
  return Fetch(client, url, property).value;
}

void WriteRedfishProperty(const Url& url, const std::string& property, double value, const HttpOptions& options) {
  if (!IsRedfishProperty(property)) Fail(url, "the property's name is malformed");
  HttpClient client(url, options);
  const Property present = Fetch(client, url, property);
  if (present.disabled) Fail(url, "its ControlMode is Disabled, so it would ignore a set-point");
  const std::vector<std::string_view> names = Split(property, '/');
  std::string body;
  for (const std::string_view name : names) body += fmt::format("{{\"{}\":", name);
  body += fmt::format("{:.12g}{}", value, std::string(names.size(), '}'));
  const HttpResponse response = client.Patch(url.path, "application/json", body, present.etag);
  if (!response.Succeeded()) Fail(url, fmt::format("writing gave HTTP status {}", response.status));
}

}  // namespace gputriage::devices
