#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "stats/descriptive.h"

namespace gputriage::stats {

// The independent values observed at one level of each factor. A one-way design leaves `b` at 0.
struct AnovaCell {
  std::size_t a = 0;
  std::size_t b = 0;
  std::vector<double> values;
};

// `f` and `p` are unset when the design cannot separate the term, or when nothing varies within the cells.
struct FTest {
  double sum_of_squares = 0;
  std::size_t degrees = 0;
  std::optional<double> f;
  std::optional<double> p;
};

struct AnovaTerm {
  FTest type2;                 // after the other main effect
  std::optional<FTest> type3;  // after every other term, with effects that sum to zero; unset if a cell is empty
  // These three go with `type2`.
  std::optional<double> partial_eta_squared;
  std::optional<double> partial_omega_squared;  // less biased; never below zero
  std::optional<double> permutation_p;          // Freedman and Lane's
};

// (a1 b1 - a1 b0) - (a0 b1 - a0 b0).
struct DifferenceOfDifferences {
  double value = 0;
  std::optional<Interval> interval;  // 95%, from the pooled variance
};

struct Anova {
  std::vector<AnovaTerm> terms;  // a; for two factors also b and a:b
  double residual_sum_of_squares = 0;
  std::size_t residual_degrees = 0;
  std::optional<double> residual_deviation;
  std::size_t empty_cells = 0;
  std::optional<DifferenceOfDifferences> interaction;  // for a full design of two by two
};

inline constexpr std::size_t kAnovaPermutations = 9999;

// `cells` are distinct and not empty, and use every level from 0 up. The design has two factors if any `b` is above 0.
Anova AnalyseVariance(const std::vector<AnovaCell>& cells, std::uint64_t seed = 1);

}  // namespace gputriage::stats
