#include "devices/modbus.h"

#include <fmt/core.h>
#include <modbus.h>

#include <bit>
#include <cerrno>
#include <cmath>
#include <limits>
#include <memory>

#include "base/error.h"

namespace gputriage::devices {
namespace {

constexpr unsigned kWordBits = 16;

[[noreturn]] void Fail(const ModbusRegister& place, std::string_view problem) {
  throw SystemError(fmt::format("Modbus {}:{}, register {}: {}.", place.host, place.port, place.number, problem));
}

template <typename Number>
Number Narrow(const ModbusRegister& place, double content) {
  const bool fits = content >= std::numeric_limits<Number>::lowest() && content <= std::numeric_limits<Number>::max();
  if (!fits) Fail(place, fmt::format("its type cannot hold {}", content));
  return static_cast<Number>(content);
}

std::uint32_t ToBits(const ModbusRegister& place, double content) {
  switch (place.type) {
    case RegisterType::kUint16:
      return Narrow<std::uint16_t>(place, std::round(content));
    case RegisterType::kInt16:
      return static_cast<std::uint16_t>(Narrow<std::int16_t>(place, std::round(content)));
    case RegisterType::kUint32:
      return Narrow<std::uint32_t>(place, std::round(content));
    case RegisterType::kInt32:
      return static_cast<std::uint32_t>(Narrow<std::int32_t>(place, std::round(content)));
    default:
      return std::bit_cast<std::uint32_t>(Narrow<float>(place, content));
  }
}

double FromBits(RegisterType type, std::uint32_t bits) {
  if (type == RegisterType::kInt16) return static_cast<std::int16_t>(bits);
  if (type == RegisterType::kInt32) return static_cast<std::int32_t>(bits);
  if (type == RegisterType::kFloat32) return std::bit_cast<float>(bits);
  return bits;
}

struct Disconnect {
  void operator()(modbus_t* context) const {
    modbus_close(context);
    modbus_free(context);
  }
};

std::unique_ptr<modbus_t, Disconnect> Connect(const ModbusRegister& place, double timeout_s) {
  std::unique_ptr<modbus_t, Disconnect> context(
      modbus_new_tcp_pi(place.host.c_str(), std::to_string(place.port).c_str()));
  const auto whole_s = static_cast<std::uint32_t>(timeout_s);
  const auto rest_us = static_cast<std::uint32_t>((timeout_s - whole_s) * 1e6);
  // Without a time-out between bytes, the other one covers the whole answer.
  if (!context || modbus_set_slave(context.get(), place.unit) != 0 ||
      modbus_set_response_timeout(context.get(), whole_s, rest_us) != 0 ||
      modbus_set_byte_timeout(context.get(), 0, 0) != 0 || modbus_connect(context.get()) != 0) {
    Fail(place, "cannot connect");
  }
  return context;
}

}  // namespace

std::vector<std::uint16_t> EncodeRegister(const ModbusRegister& place, double value) {
  const std::uint32_t bits = ToBits(place, value / place.scale);
  const auto low = static_cast<std::uint16_t>(bits);
  const auto high = static_cast<std::uint16_t>(bits >> kWordBits);
  if (place.Words() == 1) return {low};
  return place.low_word_first ? std::vector{low, high} : std::vector{high, low};
}

double DecodeRegister(const ModbusRegister& place, const std::vector<std::uint16_t>& words) {
  const std::uint32_t low = place.low_word_first ? words.front() : words.back();
  const std::uint32_t high = place.low_word_first ? words.back() : words.front();
  const double value = FromBits(place.type, place.Words() == 1 ? low : high << kWordBits | low) * place.scale;
  if (!std::isfinite(value)) Fail(place, "it holds no number; check the type and the word order");
  return value;
}

double ReadRegister(const ModbusRegister& place, double timeout_s) {
  std::vector<std::uint16_t> words(static_cast<std::size_t>(place.Words()));
  const auto context = Connect(place, timeout_s);
  if (modbus_read_registers(context.get(), place.number, place.Words(), words.data()) != place.Words()) {
    Fail(place, modbus_strerror(errno));
  }
  return DecodeRegister(place, words);
}

void WriteRegister(const ModbusRegister& place, double value, double timeout_s) {
  const std::vector<std::uint16_t> words = EncodeRegister(place, value);
  const auto context = Connect(place, timeout_s);
  const int written = place.Words() == 1
                          ? modbus_write_register(context.get(), place.number, words[0])
                          : modbus_write_registers(context.get(), place.number, place.Words(), words.data());
  if (written != place.Words()) Fail(place, modbus_strerror(errno));
}

}  // namespace gputriage::devices
