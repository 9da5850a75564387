#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "energy/serving/traces/trace_files.h"
#include "io/table.h"

// What the readers of traces have in common.
namespace gputriage::serving {

std::optional<std::size_t> FindTimeField(const std::vector<std::string>& names);
// A GPU's power or temperature, which makes a table telemetry whatever else it holds.
bool HasSensorField(const std::vector<std::string>& names);

// Reads the times of one file, which are dates or counts from any origin.
class TraceClock {
 public:
  // `usual_unit_s` is for counts in a field whose name gives no unit.
  TraceClock(io::Input& input, std::string field, double usual_unit_s, DateOrder order);

  // Seconds from the first time read. Nothing for unreadable text, or for a date among counts or the reverse.
  // `number` is the text's value, where it has one.
  std::optional<double> Read(std::string_view text, std::optional<double> number);
  // Between --since and --until, which apply to dates only.
  bool IsWanted(double time_s) const;
  // Puts the file in order and moves its first time to 0. Throws EmptyWindowError when nothing was wanted.
  void Finish(TraceFile& file) const;

 private:
  std::optional<TimeNs> ReadDate(std::string_view text, std::optional<double> number);

  io::Input& input_;
  std::string field_;
  std::optional<double> named_unit_s_;
  double usual_unit_s_;
  DateOrder order_;
  TimeZone zone_;
  std::optional<TimeNs> first_date_;
  std::optional<TimeNs> latest_date_;
  bool saw_count_ = false;
  bool saw_local_time_ = false;
};

}  // namespace gputriage::serving
