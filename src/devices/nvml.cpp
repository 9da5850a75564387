#include "devices/nvml.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <functional>
#include <future>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "devices/nvml_queries.h"
#include "model/serial_number.h"

namespace gputriage::devices {
namespace {

using nvml::Ask;
using nvml::kSuccess;

constexpr std::chrono::milliseconds kClockPatience{2000};
constexpr std::chrono::milliseconds kClockPatienceBesideAHang{500};  // a hung driver hangs for every GPU

std::string Explain(nvml::Status status) {
  if (nvml::IsLost(status)) return "the GPU has fallen off the bus or needs a reset";
  switch (status) {
    case nvml::kDriverNotLoaded:
      return "the NVIDIA driver is not loaded. Check with nvidia-smi";
    case nvml::kLibraryMismatch:
      return "the driver and its library are different versions. Reboot to finish the driver's upgrade";
    case nvml::kNoPermission:
      return "permission is denied. This needs access to /dev/nvidia*, and changing clocks needs root";
    case nvml::kBlockedBySystem:
      return "the operating system or a cgroup blocks access to the GPUs";
    case nvml::kInsufficientPower:
      return "its external power cables are not properly attached";
    case nvml::kIrqIssue:
      return "the driver found a problem with its interrupts";
    case nvml::kNotSupported:
      return "this GPU does not support it";
    case nvml::kFunctionNotFound:
      return "the driver is too old";
    case nvml::kInvalidArgument:
      return "the driver refuses the value";
    default:
      return fmt::format("NVML error {}", status);
  }
}

void Require(nvml::Status status, const std::string& action) {
  if (status != kSuccess) throw SystemError(fmt::format("Cannot {}: {}.", action, Explain(status)));
}

bool IsRefusal(nvml::Status status) {
  return status == nvml::kNoPermission || status == nvml::kNotSupported || status == nvml::kFunctionNotFound ||
         status == nvml::kInvalidArgument;
}

SharedLibrary LoadLibrary() {
  std::string why_not;
  if (const auto library = SharedLibrary::Open("libnvidia-ml.so.1", why_not)) return *library;
  throw SystemError(fmt::format(
      "No NVIDIA driver was found ({}). Run this on a machine with GPUs; a container must be given them (--gpus all).",
      Printable(why_not)));
}

template <typename Call, typename... Arguments>
std::string AskText(const Call& function, Arguments... arguments) {
  std::array<char, 128> text{};
  if (function(arguments..., text.data(), static_cast<unsigned>(text.size() - 1)) != kSuccess) return {};
  return Printable(text.data());
}

GpuIdentity Identify(const nvml::Api& api, nvml::Device device) {
  GpuIdentity gpu{.uuid = NormalizeUuid(AskText(api.uuid, device)),
                  .model = AskText(api.name, device),
                  .serial = NormalizeSerial(AskText(api.serial, device))};
  if (const auto pci = Ask<nvml::PciInfo>(api.pci, device)) {
    gpu.pci = NormalizePci({pci->bus_id.data(), strnlen(pci->bus_id.data(), pci->bus_id.size())});
  }
  return gpu;
}

struct OpenGpu {
  nvml::Device device = nullptr;  // null for one that was lost before it could be opened
  Sample constants{};
  bool watches_xids = false;
  std::string open_problem;
};

}  // namespace

struct Nvml::State : std::enable_shared_from_this<State> {
  State() {
    Require(api.init(), "read the GPUs");
    api.slowdown_fields = nvml::SlowdownFieldsOf(AskText(api.driver_version));
  }
  ~State() {
    if (events != nullptr) api.free_events(events);
    api.shutdown();
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void Open(unsigned index) {
    OpenGpu gpu;
    const nvml::Status status = api.handle(index, &gpu.device);
    if (status == nvml::kNoPermission || status == nvml::kBlockedBySystem) {  // another job's, behind a cgroup
      forbidden.push_back(static_cast<int>(index));
      return;
    }
    GpuIdentity identity;
    if (status == kSuccess) {
      identity = Identify(api, gpu.device);
      gpu.constants = nvml::ReadConstants(api, gpu.device);
      gpu.watches_xids = WatchXids(gpu.device);
    } else {
      gpu = {.open_problem = nvml::IsLost(status) ? "" : Explain(status)};
    }
    identity.index = static_cast<int>(index);
    identities.push_back(std::move(identity));
    gpus.push_back(std::move(gpu));
  }

  bool WatchXids(nvml::Device device) {
    if (events == nullptr) return false;
    const nvml::Status status = api.watch_events(device, nvml::kXidEvents, events);
    // This error leaves the set undefined, for the GPUs already in it too.
    if (status == nvml::kUnknownError) api.free_events(std::exchange(events, nullptr));
    return status == kSuccess;
  }

  // On a thread of its own, so that a hung driver does not hold up the caller's other devices.
  void ChangeClocks(std::size_t gpu, const std::string& action, std::function<nvml::Status(nvml::Device)> call) {
    const nvml::Device device = gpus.at(gpu).device;
    if (device == nullptr) Require(nvml::kGpuIsLost, action);
    const std::string silent = fmt::format("Cannot {}: the driver does not answer.", action);
    std::unique_lock lock(changing_mutex);
    if (changing.contains(gpu)) throw SystemError(silent);
    const auto patience = changing.empty() ? kClockPatience : kClockPatienceBesideAHang;
    std::packaged_task<nvml::Status()> task([this, gpu, device, call = std::move(call)] {
      const nvml::Status status = call(device);
      const std::scoped_lock ended(changing_mutex);
      changing.erase(gpu);
      return status;
    });
    std::future<nvml::Status> answer = task.get_future();
    std::thread thread([open = shared_from_this(), task = std::move(task)]() mutable { task(); });
    changing.insert(gpu);
    lock.unlock();
    if (answer.wait_for(patience) != std::future_status::ready) {
      thread.detach();
      throw SystemError(silent);
    }
    thread.join();
    const nvml::Status status = answer.get();
    if (IsRefusal(status)) throw ClocksRefused(fmt::format("Cannot {}: {}.", action, Explain(status)));
    Require(status, action);
  }

  std::mutex changing_mutex;
  std::set<std::size_t> changing;  // GPUs with a call under way
  nvml::Api api{LoadLibrary()};
  nvml::EventSet events = nullptr;
  std::vector<GpuIdentity> identities;
  std::vector<OpenGpu> gpus;
  std::vector<int> forbidden;
  std::atomic<bool> missed_events = false;
};

Nvml::Nvml() : state_(std::make_shared<State>()) {
  const nvml::Api& api = state_->api;
  unsigned count = 0;
  Require(api.count(&count), "count the GPUs");
  if (api.next_event.pointer != nullptr || api.old_next_event.pointer != nullptr) {
    state_->events = Ask<nvml::EventSet>(api.create_events).value_or(nullptr);
  }
  for (unsigned index = 0; index < count; ++index) state_->Open(index);
  if (state_->gpus.empty()) throw SystemError("The NVIDIA driver shows no GPU that this user may open.");
}

Nvml::~Nvml() = default;

const std::vector<GpuIdentity>& Nvml::Gpus() const { return state_->identities; }

const std::vector<int>& Nvml::ForbiddenIndexes() const { return state_->forbidden; }

const std::string& Nvml::OpenProblem(std::size_t gpu) const { return state_->gpus.at(gpu).open_problem; }

std::string Nvml::DriverVersion() const { return AskText(state_->api.driver_version); }

GpuReading Nvml::Read(std::size_t gpu) const {
  const OpenGpu& open = state_->gpus.at(gpu);
  if (open.device == nullptr) return {.lost = true};
  return nvml::ReadSensors(state_->api, open.device, open.constants);
}

GpuHealth Nvml::Health(std::size_t gpu) const {
  const OpenGpu& open = state_->gpus.at(gpu);
  if (open.device == nullptr) return {.lost = true};
  return nvml::ReadHealth(state_->api, open.device);
}

bool Nvml::WatchesXids(std::size_t gpu) const {
  return state_->events != nullptr && !state_->missed_events && state_->gpus.at(gpu).watches_xids;
}

std::vector<XidEvent> Nvml::NewXids() const {
  constexpr std::size_t kMostAtOnce = 256;  // a storm must not hold the caller for ever
  const nvml::Api& api = state_->api;
  const auto& next = api.next_event.pointer != nullptr ? api.next_event : api.old_next_event;
  std::vector<XidEvent> xids;
  nvml::Event event{};
  while (state_->events != nullptr && xids.size() < kMostAtOnce) {
    if (const nvml::Status status = next(state_->events, &event, 0); status != kSuccess) {
      if (status != nvml::kTimeout) state_->missed_events = true;
      break;
    }
    XidEvent& xid = xids.emplace_back(XidEvent{.code = event.data});
    for (std::size_t gpu = 0; gpu < state_->gpus.size(); ++gpu) {
      if (event.device != nullptr && state_->gpus[gpu].device == event.device) xid.gpu = gpu;
    }
  }
  return xids;
}

void Nvml::LockClocks(std::size_t gpu, unsigned lowest_mhz, unsigned highest_mhz) const {
  state_->ChangeClocks(gpu, "lock the clocks of " + Gpus().at(gpu).Label(),
                       [&api = state_->api, lowest_mhz, highest_mhz](nvml::Device device) {
                         return api.lock_clocks(device, lowest_mhz, highest_mhz);
                       });
}

void Nvml::ResetClocks(std::size_t gpu) const {
  state_->ChangeClocks(gpu, "reset the clocks of " + Gpus().at(gpu).Label(),
                       [&api = state_->api](nvml::Device device) { return api.reset_clocks(device); });
}

}  // namespace gputriage::devices
