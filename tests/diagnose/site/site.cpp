#include "diagnose/site/site.h"

#include <array>
#include <cmath>
#include <cstdio>
#include <ctime>

#include "base/random.h"

namespace gputriage::test::site {
namespace {

constexpr std::time_t kOriginEpochS = 1'772'409'600;
constexpr const char* kCardModel = "NVIDIA H100 80GB HBM3";
constexpr double kRestingW = 75;

// Tests are compiled unoptimised, and the C library is not: this is what keeps months of rows quick.
template <typename... Values>
std::string Printed(const char* format, Values... values) {
  std::array<char, 320> text;  // NOLINT(cppcoreguidelines-pro-type-member-init): written next
  return {text.data(), static_cast<std::size_t>(std::snprintf(text.data(), text.size(), format, values...))};
}

std::string ClockTime(int time_s) {
  const std::time_t epoch_s = kOriginEpochS + time_s;
  std::tm parts{};
  gmtime_r(&epoch_s, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%T", &parts)};
}

int PciBus(int index) { return 0x19 + 0x11 * index; }

struct Sensors {
  int temp_c = 0;
  int power_cw = 0;  // hundredths of a watt
};

// The noise depends on the card and the time alone, so a longer log or another host leaves every reading as it was.
Sensors Sense(const Slot& slot) {
  Random noise(static_cast<std::uint64_t>(slot.card) * 1'000'000'007 +
               static_cast<std::uint64_t>(slot.stale ? 0 : slot.time_s));
  const double temp_c = 32 + (slot.power_w - kRestingW) / 20 + slot.extra_heat_c + noise.Uniform(-1, 1);
  const double power_w = slot.stuck_power_w.value_or(slot.power_w + noise.Uniform(-2, 2));
  return {static_cast<int>(std::lround(temp_c)), static_cast<int>(std::lround(100 * power_w))};
}

void AddTableRow(const std::string& time, const Node& node, const Slot& slot, Sensors sensors, Table& table) {
  table.rows.push_back(Printed("%s,%s,%d,%s,%s,00000000:%02X:00.0,%s,%d,%d.%02d,%d,%d,%d,%d,0x%x\n", time.c_str(),
                               node.name.c_str(), slot.index, CardUuid(slot.card).c_str(),
                               CardSerial(slot.card).c_str(), PciBus(slot.index), kCardModel, sensors.temp_c,
                               sensors.power_cw / 100, sensors.power_cw % 100, slot.util_pct,
                               static_cast<int>(slot.clock_mhz), slot.limit_w, slot.memory_mib, slot.reasons));
}

void AddExporterRows(const std::string& time, const Node& node, const Slot& slot, Sensors sensors, Table& table) {
  const std::string labels = Printed("%s,%s,%d,%s,00000000:%02X:00.0,%s", time.c_str(), node.name.c_str(), slot.index,
                                     CardUuid(slot.card).c_str(), PciBus(slot.index), kCardModel);
  const auto add = [&](const char* field, int value) {
    table.rows.push_back(Printed("%s,DCGM_FI_DEV_%s,%d\n", labels.c_str(), field, value));
  };
  table.rows.push_back(
      Printed("%s,DCGM_FI_DEV_POWER_USAGE,%d.%02d\n", labels.c_str(), sensors.power_cw / 100, sensors.power_cw % 100));
  add("GPU_TEMP", sensors.temp_c);
  add("GPU_UTIL", slot.util_pct);
  add("SM_CLOCK", static_cast<int>(slot.clock_mhz));
  add("XID_ERRORS", slot.xid);
  if (!slot.stale) add("FB_USED", slot.memory_mib);
}

void Book(const Slot& slot, double power_w, int step_s, Books& books) {
  const double hours = static_cast<double>(step_s) / kHourS;
  const double kwh = slot.logged && !slot.stale ? power_w * hours / 1000 : 0;
  const auto add = [&](const std::string& line, double share) {
    books.gpu_hours[line] += share * hours;
    books.kwh[line] += share * kwh;
  };
  add(slot.line, 1 - slot.slowed_share);
  if (slot.slowed_share > 0) add("slowed", slot.slowed_share);
}

}  // namespace

std::string IsoTime(int time_s) { return ClockTime(time_s) + "Z"; }
std::string CardUuid(int card) { return Printed("GPU-5eed%04d-1111-2222-3333-444455556666", card); }
std::string CardSerial(int card) { return Printed("132092200%04d", card); }

void Slot::Idle() {
  power_w = kRestingW + 40;
  util_pct = 0;
  line = "idle";
}

void Slot::Free() {
  power_w = kRestingW;
  util_pct = 0;
  memory_mib = 0;
  clock_mhz = 345;
  reasons = 0x1;
  line = "unallocated";
}

void Slot::LoseClock(double share) {
  clock_mhz = kFullClockMhz * (1 - share);
  power_w = 600 * (1 - share / 2);
  slowed_share = share;
}

void Slot::Overheat(double share) {
  LoseClock(share);
  extra_heat_c = 56 - (power_w - kRestingW) / 20;  // 88 °C
  reasons = 0x20;
}

void Slot::Cap(double share) {
  LoseClock(share);
  limit_w = 400;
  power_w = 397;
  reasons = 0x4;
}

void Slot::Freeze() {
  stale = true;
  xid = 79;
  line = "down";
}

void Slot::Vanish() {
  logged = false;
  line = "down";
}

void Slot::GoUnlogged() {
  logged = false;
  line = "unobserved";
}

void Site::LogXid(int time_s, const Node& node, int index, int card, int code) {
  const std::string start = IsoTime(time_s) + " " + node.name + " kernel: NVRM: ";
  const char* words =
      code == 79 ? "GPU has fallen off the bus." : "An uncorrectable double bit error (DBE) has been detected on GPU.";
  kernel_lines.emplace(time_s, start + Printed("GPU at PCI:0000:%02x:00: ", PciBus(index)) + CardUuid(card));
  kernel_lines.emplace(time_s, start + "GPU Board Serial Number: " + CardSerial(card));
  kernel_lines.emplace(time_s, start + Printed("Xid (PCI:0000:%02x:00): %d, %s", PciBus(index), code, words));
}

void Site::LogBoot(int time_s, const Node& node) {
  const std::string start = IsoTime(time_s) + " " + node.name + " kernel: ";
  kernel_lines.emplace(time_s, start + "Linux version 6.8.0-45-generic");
  kernel_lines.emplace(time_s, start + "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.86.15");
}

double Books::TotalKwh() const {
  double total = 0;
  for (const auto& [line, line_kwh] : kwh) total += line_kwh;
  return total;
}

std::string Table::Text() const {
  std::string text = header;
  for (const std::string& row : rows) text += row;
  return text;
}

Table Observe(const Site& site, const Node& node, Books& books) {
  const bool exported = node.collector == Collector::kExporter;
  Table table;
  table.header = exported ? "timeUtc,Hostname,gpu,UUID,pci_bus_id,modelName,metric,value\n"
                          : "timestamp,host,gpu,uuid,serial,pci_bus_id,model,temp_c,power_w,util_pct,sm_clock_mhz,"
                            "power_limit_w,mem_used_mib,throttle_reasons\n";
  for (int time_s = site.since_s; time_s <= site.until_s; time_s += site.step_s) {
    const std::string time = IsoTime(time_s);
    for (int index = 0; index < node.gpus; ++index) {
      Slot slot;
      slot.node = node.number;
      slot.index = index;
      slot.time_s = time_s;
      slot.card = node.Card(index);
      site.plant(slot);
      const Sensors sensors = Sense(slot);
      if (time_s < site.until_s) Book(slot, sensors.power_cw / 100.0, site.step_s, books);
      if (slot.logged) (exported ? AddExporterRows : AddTableRow)(time, node, slot, sensors, table);
    }
  }
  return table;
}

void WriteRecords(const Site& site, const ScratchDir& dir) {
  if (!site.jobs.empty()) {
    std::string text = "JobID|User|Account|State|ExitCode|Start|End|ElapsedRaw|NodeList|AllocTRES\n";
    for (const Allocation& job : site.jobs) {
      text += Printed("%d|ada|physics|%s|%d:0|%s|%s|%d|%s|cpu=8,gres/gpu=%d,node=1\n", job.id, job.state.c_str(),
                      job.state == "FAILED" ? 1 : 0, ClockTime(job.start_s).c_str(),
                      job.state == "RUNNING" ? "Unknown" : ClockTime(job.end_s).c_str(), job.end_s - job.start_s,
                      job.node.name.c_str(), job.node.gpus);
    }
    dir.Write("sacct.txt", text);
  }
  if (site.kernel_lines.empty()) return;
  std::multimap<int, std::string> lines = site.kernel_lines;
  for (int time_s = site.since_s; time_s <= site.until_s; time_s += 6 * kHourS) {
    for (const Node& node : site.nodes) {
      lines.emplace(time_s, IsoTime(time_s) + " " + node.name + " kernel: EXT4-fs (nvme0n1p2): re-mounted.");
    }
  }
  std::string text;
  for (const auto& [time_s, line] : lines) text += line + "\n";
  dir.Write("syslog", text);
}

std::map<int, Books> WriteSite(const Site& site, const ScratchDir& dir) {
  std::map<int, Books> truth;
  for (const Node& node : site.nodes) dir.Write(node.name + ".csv", Observe(site, node, truth[node.number]).Text());
  WriteRecords(site, dir);
  return truth;
}

}  // namespace gputriage::test::site
