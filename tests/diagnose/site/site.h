#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/scratch_dir.h"

// Synthetic logs of a site that know their own truth. They share nothing with the product's ledger.
// Times are seconds from 2026-03-02T00:00:00Z.
namespace gputriage::test::site {

inline constexpr int kMinuteS = 60;
inline constexpr int kHourS = 3600;
inline constexpr int kDayS = 86400;
inline constexpr double kFullClockMhz = 1980;

std::string IsoTime(int time_s);
std::string CardUuid(int card);
std::string CardSerial(int card);

enum class Collector {
  kTable,     // a row for each GPU and time
  kExporter,  // dcgm-exporter's series, a row for each value
};

struct Node {
  int number = 1;
  int gpus = 4;
  Collector collector = Collector::kTable;
  std::string name = "gpu" + std::to_string(100 + number).substr(1);

  int Card(int index) const { return 100 * number + index; }  // the one first fitted
};

// One slot from one round to the next. It starts as a healthy H100 at work, and each verb sets both what is logged and
// what is true.
struct Slot {
  int node = 0;
  int index = 0;
  int time_s = 0;
  int card = 0;

  double power_w = 600;
  double extra_heat_c = 0;
  std::optional<double> stuck_power_w;
  int util_pct = 97;
  int memory_mib = 64000;
  int limit_w = 700;
  int reasons = 0;
  int xid = 0;
  double clock_mhz = kFullClockMhz;
  bool stale = false;
  bool logged = true;

  const char* line = "working";  // of the ledger
  double slowed_share = 0;

  bool Is(int on_node, int gpu) const { return node == on_node && index == gpu; }
  bool During(int since_s, int until_s) const { return time_s >= since_s && time_s < until_s; }

  void Idle();  // with its memory still in use
  void Free();
  void LoseClock(double share);
  void Overheat(double share);
  void Cap(double share);  // at 400 W
  void Freeze();           // after Xid 79, as dcgm-exporter shows it
  void Vanish();
  void GoUnlogged();
};

struct Allocation {
  int id = 0;
  Node node;
  int start_s = 0;
  int end_s = 0;
  std::string state = "COMPLETED";
};

struct Site {
  std::vector<Node> nodes{Node{}};
  int since_s = 0;
  int until_s = kDayS;  // the last round, which stands for no time
  int step_s = 10 * kMinuteS;
  std::function<void(Slot&)> plant = [](Slot&) {};
  std::vector<Allocation> jobs{};
  std::multimap<int, std::string> kernel_lines{};

  void LogXid(int time_s, const Node& node, int index, int card, int code);
  void LogBoot(int time_s, const Node& node);
};

struct Books {
  std::map<std::string, double> gpu_hours;  // by the ledger's line
  std::map<std::string, double> kwh;

  double TotalKwh() const;
};

struct Table {
  std::string header;
  std::vector<std::string> rows;

  std::string Text() const;
};

// A node's telemetry, in time order. Adds what truly happened to `books`.
Table Observe(const Site& site, const Node& node, Books& books);

// Writes sacct.txt and syslog, where there is something to put in them.
void WriteRecords(const Site& site, const ScratchDir& dir);

// Writes the records and NODE.csv for each node. Returns the truth by node number.
std::map<int, Books> WriteSite(const Site& site, const ScratchDir& dir);

}  // namespace gputriage::test::site
