#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/name_map.h"
#include "sources/kernel/block_scan.h"
#include "sources/kernel/calendar.h"
#include "sources/kernel/coverage.h"
#include "sources/kernel/date_runs.h"
#include "sources/kernel/kernel_log.h"
#include "sources/kernel/paste_watch.h"

namespace gputriage::sources::kernel {

// Follows the lines of one file in order, and adds what only their order tells.
class LogBuilder {
 public:
  LogBuilder(io::Input& input, const KernelLogContext& context, StrayRuns strays);

  void Add(const ScannedBlock& block);
  const Calendar& Dates() const { return calendar_; }
  StrayRuns FindStrays() const;
  // Also gives the input its counts, assumptions and warnings.
  KernelLog Finish();

 private:
  struct Moment {
    LogClock clock = LogClock::kNone;
    TimeNs time = 0;
    bool misdated = false;
  };
  // The latest events of one text.
  struct Repeats {
    std::uint32_t text_hash = 0;
    std::size_t last = 0;  // among the messages
    std::optional<TimeNs> time_before_last;
  };
  struct CodeHistory {
    std::vector<Repeats> repeats;
    std::vector<std::uint32_t> texts;
    std::optional<TimeNs> last_time;
    bool before_window = false;
  };
  struct Address {
    GpuIdentity card;
    std::optional<std::uint32_t> device;
    std::map<std::uint32_t, CodeHistory> codes;
  };
  // A host as it was before its uptime last fell.
  struct BeforeFall {
    TimeNs uptime = 0;
    TimeNs earlier_boots_ns = 0;
    TimeNs undated_ns = 0;
    std::size_t restarts = 0;
  };
  struct Host {
    std::string name;
    Activity activity;
    std::vector<DateRun> runs;
    std::map<std::size_t, Redating> strays;  // by run
    std::vector<std::pair<LogClock, TimeNs>> restarts;
    std::vector<TimeNs> boots;
    std::vector<CardNaming> cards;
    Address* named = nullptr;                               // by the last of those, until its serial has come
    std::map<std::string, Address, std::less<>> addresses;  // by PCI address
    std::vector<std::pair<std::string, Address*>> spellings;
    std::optional<TimeNs> last_time;
    std::string boot_id;
    TimeNs last_uptime = Fingerprint::kNoUptime;
    std::optional<Interval> undated_uptime;  // of the present boot
    TimeNs earlier_boots_ns = 0;
    TimeNs undated_ns = 0;
    std::optional<BeforeFall> before_fall;
    std::uint16_t pass = 0;
    std::map<std::uint32_t, Remark> remarks;
    bool has_kernel_lines = false;
    bool has_undated_lines = false;
    std::optional<std::pair<Event, Fingerprint>> repeatable;  // the last error, while it may be the last line
    Address* probed = nullptr;
    Moment probed_at;
  };
  struct Damage {
    std::string_view reason;
    std::uint64_t line = 0;
    std::string text;
  };

  void AddEntry(const Entry& entry, const ScannedBlock& block);
  Host& HostOf(const Entry& entry);
  static Address* AddressOf(Host& host, std::string_view spelling);
  static Address* PartOf(Host& host, const Entry& entry);
  void AddRemark(Host& host, const Entry& entry, Moment moment) const;
  static void NameCard(Host& host, Address& address, const Entry& entry);
  Moment Date(Host& host, const Entry& entry);
  Moment Advance(Host& host, const Entry& entry, const Redating* stray);
  static bool Rebooted(Host& host, const Entry& entry);
  void AddError(Host& host, Address& address, const Entry& entry, Moment moment);
  void AddRepeat(Host& host, const Entry& entry, Moment moment, const ScannedBlock& block);
  void Keep(const Event& message, const Fingerprint& fingerprint);
  void KeepOrFold(CodeHistory& history, const Event& message, const Fingerprint& fingerprint);
  std::uint32_t TextNumber(CodeHistory& history, std::string_view text, TimeNs time);
  void NoteDamage(std::string_view reason, const Entry& entry, const ScannedBlock& block);
  void FinishHost(Host& host);
  void Report();

  io::Input& input_;
  KernelLogContext context_;
  Calendar calendar_;
  StrayRuns strays_;
  EntryParser parser_;
  PasteWatch paste_watch_;
  KernelLog log_;
  std::unordered_map<std::string, Host, TextHash, std::equal_to<>> hosts_;
  Prefix last_human_stamp_{.from_dmesg = true};
  Host* last_probed_ = nullptr;
  Interval span_{std::numeric_limits<TimeNs>::max(), std::numeric_limits<TimeNs>::min()};
  std::optional<Damage> first_damage_;
  std::map<std::string_view, std::uint64_t> further_damage_;
  std::uint64_t lines_ = 0;
  std::uint64_t stray_lines_ = 0;
  std::string first_stray_line_;
  bool sampled_ = false;
  bool kept_undated_ = false;
};

}  // namespace gputriage::sources::kernel
