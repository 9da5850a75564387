#include "stats/anova.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"
#include "stats/distributions.h"

// Every model here is constant within a cell, so it is fitted to the cell means, each scaled by the root of its count.
// A sum of squares is then the squared length of their projection on the directions that a term adds to a model.
namespace gputriage::stats {
namespace {

using Vector = std::vector<double>;  // an entry for each cell
using Columns = std::vector<Vector>;
using Cells = std::vector<AnovaCell>;

// Relative to the size of the values, what is smaller than this is rounding.
constexpr double kRounding = 1e-12;

double Dot(const Vector& x, const Vector& y) { return std::inner_product(x.begin(), x.end(), y.begin(), 0.0); }
double RootCount(const AnovaCell& cell) { return std::sqrt(static_cast<double>(cell.values.size())); }

void RemoveProjection(const Columns& basis, Vector& x) {
  for (const Vector& direction : basis) {
    const double along = Dot(direction, x);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] -= along * direction[i];
  }
}

// Adds the directions of `columns` that the orthonormal `basis` lacks, and returns them. Unlike a pivoting QR this
// keeps the order of the terms, and drops the columns that empty cells make redundant.
Columns Extend(Columns& basis, const Columns& columns) {
  Columns added;
  for (Vector column : columns) {
    RemoveProjection(basis, column);
    RemoveProjection(basis, column);  // again, for what rounding left
    const double length = std::sqrt(Dot(column, column));
    if (length < 1e-8) continue;
    for (double& entry : column) entry /= length;
    basis.push_back(column);
    added.push_back(std::move(column));
  }
  return added;
}

double SquaredProjection(const Columns& directions, const Vector& x) {
  double sum = 0;
  for (const Vector& direction : directions) sum += std::pow(Dot(direction, x), 2);
  return sum;
}

Vector ScaledMeans(const Cells& cells) {
  Vector means;
  for (const AnovaCell& cell : cells) means.push_back(Mean(cell.values) * RootCount(cell));
  return means;
}

double WithinCells(const Cells& cells) {
  double sum = 0;
  for (const AnovaCell& cell : cells) {
    const double mean = Mean(cell.values);
    for (const double value : cell.values) sum += (value - mean) * (value - mean);
  }
  return sum;
}

// Effects sum to zero: column k sets level k against level 0. Column 0 is constant.
double Code(std::size_t level, std::size_t column) {
  if (column == 0 || level == column) return 1;
  return level == 0 ? -1 : 0;
}

// The columns of the mean, a, b and a:b.
std::vector<Columns> DesignColumns(const Cells& cells, std::size_t a_levels, std::size_t b_levels) {
  std::vector<Columns> terms(4);
  for (std::size_t a = 0; a < a_levels; ++a) {
    for (std::size_t b = 0; b < b_levels; ++b) {
      Vector& column = terms[(a > 0 ? 1U : 0U) + (b > 0 ? 2U : 0U)].emplace_back();
      for (const AnovaCell& cell : cells) column.push_back(Code(cell.a, a) * Code(cell.b, b) * RootCount(cell));
    }
  }
  return terms;
}

struct Hypothesis {
  Columns reduced;  // the model without the term
  Columns term;
};

// The term, after the others among the first `model_terms`.
Hypothesis HypothesisOf(const std::vector<Columns>& design, std::size_t term, std::size_t model_terms) {
  Hypothesis hypothesis;
  for (std::size_t other = 0; other < model_terms; ++other) {
    if (other != term) Extend(hypothesis.reduced, design[other]);
  }
  Columns full = hypothesis.reduced;
  hypothesis.term = Extend(full, design[term]);
  return hypothesis;
}

double WithoutRounding(double sum_of_squares, const Vector& means) {
  return sum_of_squares > kRounding * kRounding * Dot(means, means) ? sum_of_squares : 0;
}

FTest Test(const Hypothesis& hypothesis, const Vector& means, const Anova& anova) {
  FTest test{WithoutRounding(SquaredProjection(hypothesis.term, means), means), hypothesis.term.size()};
  if (test.degrees == 0 || anova.residual_sum_of_squares == 0) return test;
  const auto df1 = static_cast<double>(test.degrees);
  const auto df2 = static_cast<double>(anova.residual_degrees);
  const double f = test.sum_of_squares / df1 / (anova.residual_sum_of_squares / df2);
  test.f = f;
  test.p = BetaCdf(df2 / (df2 + df1 * f), df2 / 2, df1 / 2);
  return test;
}

Vector ResidualsOf(const Columns& model, const Cells& cells) {
  Vector unexplained = ScaledMeans(cells);
  RemoveProjection(model, unexplained);
  Vector residuals;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const double fitted = Mean(cells[i].values) - unexplained[i] / RootCount(cells[i]);
    for (const double value : cells[i].values) residuals.push_back(value - fitted);
  }
  return residuals;
}

// Shuffles the residuals of the model without the term. Adding its fitted values back would change neither sum of
// squares. `observed` is the term's sum of squares over the residual one.
double PermutationP(const Hypothesis& hypothesis, Cells cells, double observed, Random random) {
  Vector residuals = ResidualsOf(hypothesis.reduced, cells);
  std::size_t as_large = 1;  // the data as they are
  for (std::size_t round = 0; round < kAnovaPermutations; ++round) {
    std::size_t left = residuals.size();
    for (AnovaCell& cell : cells) {
      for (double& value : cell.values) {
        std::swap(residuals[random.Below(left)], residuals[left - 1]);
        value = residuals[--left];
      }
    }
    // Ties count, though rounding may put them a little lower.
    if (SquaredProjection(hypothesis.term, ScaledMeans(cells)) >= observed * WithinCells(cells) * (1 - 1e-9))
      ++as_large;
  }
  return static_cast<double>(as_large) / (kAnovaPermutations + 1);
}

void AddEffectSizes(AnovaTerm& term, const Anova& anova, std::size_t count) {
  if (!term.type2.f) return;
  term.partial_eta_squared = term.type2.sum_of_squares / (term.type2.sum_of_squares + anova.residual_sum_of_squares);
  const double excess = std::max(0.0, static_cast<double>(term.type2.degrees) * (*term.type2.f - 1));
  term.partial_omega_squared = excess / (excess + static_cast<double>(count));
}

DifferenceOfDifferences Interaction(const Cells& cells, const Anova& anova) {
  DifferenceOfDifferences difference;
  double variance_factor = 0;
  for (const AnovaCell& cell : cells) {
    difference.value += cell.a == cell.b ? Mean(cell.values) : -Mean(cell.values);
    variance_factor += 1 / static_cast<double>(cell.values.size());
  }
  if (anova.residual_deviation && *anova.residual_deviation > 0) {
    const double margin = StudentQuantile(0.975, static_cast<double>(anova.residual_degrees)) *
                          *anova.residual_deviation * std::sqrt(variance_factor);
    difference.interval = Interval{difference.value - margin, difference.value + margin};
  }
  return difference;
}

}  // namespace

Anova AnalyseVariance(const Cells& cells, std::uint64_t seed) {
  std::size_t a_levels = 1;
  std::size_t b_levels = 1;
  std::size_t count = 0;
  for (const AnovaCell& cell : cells) {
    a_levels = std::max(a_levels, cell.a + 1);
    b_levels = std::max(b_levels, cell.b + 1);
    count += cell.values.size();
  }
  const Vector means = ScaledMeans(cells);
  Anova anova{.residual_sum_of_squares = WithoutRounding(WithinCells(cells), means),
              .residual_degrees = count - cells.size(),
              .empty_cells = a_levels * b_levels - cells.size()};
  if (anova.residual_degrees > 0)
    anova.residual_deviation = std::sqrt(anova.residual_sum_of_squares / static_cast<double>(anova.residual_degrees));
  const auto design = DesignColumns(cells, a_levels, b_levels);
  for (std::size_t i = 1; i < (b_levels > 1 ? design.size() : 2); ++i) {
    const Hypothesis after_main_effects = HypothesisOf(design, i, design.size() - 1);
    AnovaTerm term{.type2 = Test(after_main_effects, means, anova)};
    if (anova.empty_cells == 0) term.type3 = Test(HypothesisOf(design, i, design.size()), means, anova);
    AddEffectSizes(term, anova, count);
    if (term.type2.f) {
      term.permutation_p = PermutationP(after_main_effects, cells,
                                        term.type2.sum_of_squares / anova.residual_sum_of_squares, Random(seed + i));
    }
    anova.terms.push_back(term);
  }
  if (a_levels == 2 && b_levels == 2 && anova.empty_cells == 0) anova.interaction = Interaction(cells, anova);
  return anova;
}

}  // namespace gputriage::stats
