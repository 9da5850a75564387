#include "planted_log.h"

#include <cmath>
#include <sstream>
#include <vector>

#include "base/random.h"
#include "base/text.h"

namespace gputriage::test {
namespace {

constexpr int kStart = 1772323200;

void WriteCell(std::ostream& out, const Reading& reading, std::string_view column) {
  if (column == "model") {
    out << reading.model;
  } else if (!reading.answers) {
    out << "[Unknown Error]";
  } else {
    if (column == "temp_c") out << std::round(reading.temp_c);
    if (column == "power_w") out << reading.power_w;
    if (column == "util_pct") out << reading.util_pct;
    if (column == "sm_clock_mhz") out << reading.clock_mhz;
    if (column == "power_limit_w") out << reading.limit_w;
    if (column == "mem_used_mib") out << reading.memory_mib;
    if (column == "mem_total_mib") out << reading.memory_total_mib;
    if (column == "temp_margin_c") out << reading.margin_c;
    if (column == "slowdown_temp_c") out << reading.slowdown_c;
    if (column == "throttle_reasons") out << "0x" << std::hex << reading.reasons << std::dec;
  }
}

}  // namespace

void Reading::Idle() {
  temp_c = 31;
  power_w = 71.3;
  util_pct = 0;
  clock_mhz = 345;
  reasons = 0x1;
}

void Reading::AtCap(double clock_at_cap_mhz) {
  power_w += limit_w - 605;
  clock_mhz = clock_at_cap_mhz;
  reasons = 0x4;
}

std::string PlantedLog(const LogShape& shape, const Plant& plant) {
  const std::vector<std::string_view> columns = Split(shape.columns, ',');
  Random random(1);
  std::ostringstream out;
  out << "timestamp,host,gpu," << shape.columns << '\n';
  for (int time_s = 0; time_s <= shape.duration_s; time_s += shape.step_s) {
    for (int i = 0; i < shape.hosts * shape.gpus; ++i) {
      Reading reading;
      reading.host = i / shape.gpus;
      reading.gpu = i % shape.gpus;
      reading.time_s = time_s;
      reading.temp_c = random.Normal(reading.gpu % 2 == 0 ? 68 : 55, 1);  // slots of a healthy node differ this much
      reading.power_w = random.Normal(600, 4);
      plant(reading);
      if (!reading.logged) continue;
      out << kStart + time_s << ",node" << reading.host << ',' << reading.gpu;
      for (const std::string_view column : columns) WriteCell(out << ',', reading, column);
      out << '\n';
    }
  }
  return out.str();
}

}  // namespace gputriage::test
