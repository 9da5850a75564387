#pragma once

#include <cstdint>
#include <string_view>

namespace gputriage::faults {

enum class Category : std::uint8_t { kMemory, kHardware, kInterconnect, kHost, kUser, kUnknown };

// NVIDIA's immediate action, mildest first.
enum class Action : std::uint8_t {
  kNone,
  kUnstated,
  kRestartApp,
  kRestartVm,
  kUpdateSoftware,
  kContactVendor,
  kDependsOnDetails,
  kResetGpu,
  kRebootNode,
  kInspectHardware,
};

struct XidFacts {
  std::uint32_t code = 0;
  std::string_view name;
  Category category = Category::kUnknown;
  Action action = Action::kUnstated;
  bool follows_another = false;  // it describes or cleans up after another error
};

// An unknown code gets an entry that says so.
XidFacts LookUpXid(std::uint32_t code);

std::string_view Name(Category category);
std::string_view Name(Action action);

}  // namespace gputriage::faults
