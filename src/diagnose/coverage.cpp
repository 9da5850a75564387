#include "diagnose/coverage.h"

#include <fmt/core.h>

#include <string>

#include "base/text.h"

namespace gputriage::diagnose {

Check Covered(Kind kind, std::size_t examined, std::size_t total, std::string_view noun, std::string_view needs) {
  Check check{std::string(Name(kind)), examined > 0 ? CheckStatus::kPassed : CheckStatus::kNotChecked};
  if (examined > 0 && examined == total) {
    check.detail = fmt::format("Examined {}.", Count(total, noun));
    return check;
  }
  check.detail = examined == 0
                     ? fmt::format("It needs {}.", needs)
                     : fmt::format("Examined {} of {}; for the rest it needs {}.", examined, Count(total, noun), needs);
  check.collect = kCollectCommand;
  return check;
}

}  // namespace gputriage::diagnose
