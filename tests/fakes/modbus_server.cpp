// A Modbus TCP server on loopback, with 100 holding registers. It prints its port, then obeys lines on standard input
// and answers each with a number: "set REGISTER WORD", "get REGISTER", "writes", and "mode ok|refuse|ignore|silent".
#include <modbus.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

namespace {

constexpr int kRegisters = 100;

struct Device {
  std::mutex mutex;
  modbus_mapping_t* registers = modbus_mapping_new(0, 0, kRegisters, 0);
  modbus_mapping_t* ignored = modbus_mapping_new(0, 0, kRegisters, 0);
  std::string mode = "ok";
  int writes = 0;  // asked for, whatever became of them
};

void Obey(Device& device) {
  for (std::string command; std::cin >> command;) {
    const std::lock_guard lock(device.mutex);
    int answer = device.writes;
    if (command == "mode") std::cin >> device.mode;
    if (command == "set" || command == "get") {
      unsigned number = 0;
      std::cin >> number;
      std::uint16_t& word = device.registers->tab_registers[number % kRegisters];
      if (command == "set") std::cin >> word;
      answer = word;
    }
    std::cout << answer << '\n' << std::flush;
  }
  std::_Exit(0);
}

void Serve(modbus_t* context, Device& device) {
  std::array<std::uint8_t, MODBUS_TCP_MAX_ADU_LENGTH> request{};
  for (int size = 0; (size = modbus_receive(context, request.data())) > 0;) {
    const std::lock_guard lock(device.mutex);
    const bool is_write = request.at(modbus_get_header_length(context)) != MODBUS_FC_READ_HOLDING_REGISTERS;
    if (is_write) ++device.writes;
    if (device.mode == "silent") continue;
    if (is_write && device.mode == "refuse") {
      modbus_reply_exception(context, request.data(), MODBUS_EXCEPTION_ILLEGAL_DATA_VALUE);
    } else {
      const bool ignore = is_write && device.mode == "ignore";
      modbus_reply(context, request.data(), size, ignore ? device.ignored : device.registers);
    }
  }
}

}  // namespace

int main() {
  modbus_t* context = modbus_new_tcp("127.0.0.1", 0);
  int listener = modbus_tcp_listen(context, 64);
  sockaddr_in address{};
  socklen_t size = sizeof address;
  if (getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size) != 0) return 1;
  std::cout << ntohs(address.sin_port) << '\n' << std::flush;
  static Device device;
  std::thread([] { Obey(device); }).detach();
  while (modbus_tcp_accept(context, &listener) >= 0) {
    Serve(context, device);
    modbus_close(context);
  }
  std::_Exit(1);
}
