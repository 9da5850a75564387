#pragma once

#include <deque>
#include <map>
#include <string>
#include <tuple>

#include "model/records.h"
#include "sources/kernel/entry.h"

namespace gputriage::live {

// One node's recent driver errors, in bounded memory. Not thread-safe.
class ErrorWindow {
 public:
  ErrorWindow(std::string host, double window_s) : host_(std::move(host)), window_ns_(FromSeconds(window_s)) {}

  // Any line of the kernel log.
  void Add(const sources::kernel::Entry& entry, TimeNs time);
  void AddXid(const std::string& pci, std::uint32_t code, TimeNs time);
  // An Xid that the log should show too, with its details. It came between `since` and `now`, and is added if the log
  // does not show it.
  void ExpectXid(const std::string& pci, std::uint32_t code, TimeNs since, TimeNs now);
  // The clock was set forward by this much.
  void Shift(TimeNs step_ns);

  // Forgets what has left the window, and gives the rest. `gpus` supplies indexes and UUIDs.
  KernelLog Log(TimeNs watched_since, TimeNs now, const std::vector<GpuIdentity>& gpus);

 private:
  using Source = std::tuple<std::string, Part, std::uint32_t>;  // PCI address, part and code
  struct Errors {
    std::string text;
    std::deque<Event> messages;
  };
  struct Expected {
    TimeNs reported;
    TimeNs leeway_ns;  // how much sooner the log may have shown it
  };

  void Keep(const Source& source, Event message, std::string_view text, TimeNs time);
  void AddUnloggedXids(TimeNs now);

  std::string host_;
  TimeNs window_ns_;
  std::map<Source, Errors> errors_;  // bounded one by one, so that a storm of one code pushes out no other
  std::map<Source, Expected> expected_;
  std::deque<TimeNs> restarts_;
  std::string probed_pci_;
};

}  // namespace gputriage::live
