#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/time_zone.h"
#include "model/job_output.h"

namespace gputriage::sources {

// Who printed the line, as far as its prefixes say.
std::string_view HostOfLine(std::string_view line);
std::optional<int> RankOfLine(std::string_view line);

// With *** for each token and password.
std::string MaskSecrets(std::string_view text);

// Reads the times that lines begin with.
class LineClock {
 public:
  // A time without a year is put in the year before `written`, unless a line before it had one.
  LineClock(std::optional<TimeZone> zone, TimeNs written) : zone_(std::move(zone)), written_(written) {}

  std::optional<TimeNs> TimeOf(std::string_view line);
  const std::optional<Interval>& Span() const { return span_; }
  bool LacksZone() const { return lacks_zone_; }

 private:
  std::optional<TimeZone> zone_;
  TimeNs written_;
  std::optional<Interval> span_;
  bool lacks_zone_ = false;
};

}  // namespace gputriage::sources
