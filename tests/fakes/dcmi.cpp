// A plug-in for OpenIPMI's ipmi_sim, which has no DCMI. It answers "Get Power Reading" with $FAKE_DCMI_WATTS.
#include <algorithm>
#include <array>
#include <cstdlib>

namespace {

constexpr unsigned char kDcmiGroup = 0xdc;

void Answer(void* /*controller*/, void* /*request*/, unsigned char* reply, unsigned* reply_bytes, void* /*context*/) {
  const char* text = std::getenv("FAKE_DCMI_WATTS");
  const long watts = text == nullptr ? 0 : std::strtol(text, nullptr, 10);
  // Status, group, then watts now. Minimum, maximum, mean, time and period stay 0.
  std::array<unsigned char, 19> bytes = {0, kDcmiGroup, static_cast<unsigned char>(watts),
                                         static_cast<unsigned char>(watts >> 8)};
  bytes.back() = 0x40;  // measuring
  std::ranges::copy(bytes, reply);
  *reply_bytes = bytes.size();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): ipmi_sim's names
extern "C" {
void ipmi_emu_register_group_extension_handler(unsigned char group, decltype(&Answer) handler, void* context);
int ipmi_sim_module_print_version(void* /*system*/, char* /*options*/) { return 0; }
int ipmi_sim_module_init(void* /*system*/, const char* /*options*/) {
  ipmi_emu_register_group_extension_handler(kDcmiGroup, Answer, nullptr);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
