#pragma once

#include <optional>
#include <string>

#include "model/interval.h"

namespace gputriage {

// Whom a series' labels name: a Slurm job by the id that its prolog wrote, or a pod.
struct Holder {
  std::string job;
  std::string name_space;
  std::string pod;
  std::string user;  // where the labels give one

  friend auto operator<=>(const Holder&, const Holder&) = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

// A stretch in which a GPU's readings carried one holder's labels. Those of several holders may overlap.
struct LabelledUse {
  Holder holder;
  Interval when;                // from its first such reading to its last
  std::optional<double> share;  // of the card, for a MIG slice
};

}  // namespace gputriage
