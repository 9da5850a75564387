#include "thermal/pole_search.h"

#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <limits>

namespace gputriage::thermal {
namespace {

// Columns: the GPU's own lagged power, the other GPUs', inlet, temperature, and one.
constexpr int kLags = LagGrid::kSize;
constexpr int kInlet = 2 * kLags;
constexpr int kTemp = kInlet + 1;
constexpr int kOne = kTemp + 1;
constexpr int kColumns = kOne + 1;
constexpr int kMostTerms = kMostPoles + 1;

constexpr double kSlowestS = 1800;  // anything slower is the room, not the GPU
// A term must leave at most this share of the squared error. Errors are too correlated for a test by their number.
constexpr double kTermMustLeave = 0.9;
constexpr double kOthersMustLeave = 0.8;
constexpr double kLeastOthersDeviationW = 10;
constexpr double kMostFanRelief = 0.5;    // of the GPU's own resistance
constexpr double kLeastPoleDistance = 1;  // grid steps

using Products = Eigen::Matrix<double, kColumns, kColumns>;
using Column = Eigen::Matrix<double, kColumns, 1>;
using Lags = Eigen::Array<double, kLags, 1>;

struct Term {
  double position = 0;  // on the grid
  bool of_others = false;
};

struct Candidate {
  std::array<Term, kMostTerms> terms{};
  int count = 0;
  Eigen::Vector4d gains = Eigen::Vector4d::Zero();
  double error = std::numeric_limits<double>::infinity();  // the sum of squares; infinite if it is not physical
  double sum_variance = 0;

  Candidate With(Term term) const {
    Candidate longer = *this;
    longer.terms[longer.count++] = term;
    return longer;
  }
};

// A lag between grid points, as the cubic through its four neighbours.
struct Blend {
  int first = 0;
  Eigen::Vector4d weights;

  Blend() = default;
  explicit Blend(Term term) : first(std::clamp(static_cast<int>(term.position) - 1, 0, kLags - 4)) {
    const double x = term.position - first;
    weights << (1 - x) * (x - 2) * (x - 3) / 6, x * (x - 2) * (x - 3) / 2, x * (1 - x) * (x - 3) / 2,
        x * (x - 1) * (x - 2) / 6;
    if (term.of_others) first += kLags;
  }
  double Of(const Column& column) const { return weights.dot(column.segment<4>(first)); }
};

class Search {
 public:
  Search(const Products& sums, bool follows_inlet)
      : count_(sums(kOne, kOne)),
        means_(sums.col(kOne) / count_),
        centred_(sums - count_ * means_.lazyProduct(means_.transpose())),
        follows_inlet_(follows_inlet) {
    const double inlet = follows_inlet ? 1 : 0;
    target_ = centred_.col(kTemp) - inlet * centred_.col(kInlet);
    target_mean_ = means_[kTemp] - inlet * means_[kInlet];
    flat_.error = std::max(0.0, target_[kTemp] - inlet * target_[kInlet]);
  }

  Candidate OnePole() const { return Extended(flat_, false); }

  FoundResponse Best(const LagGrid& grid) const {
    Candidate own = flat_;
    while (own.count < static_cast<int>(kMostPoles)) {
      const Candidate longer = Extended(own, false);
      if (!(longer.error < kTermMustLeave * own.error)) break;
      own = longer;
    }
    FoundResponse found{Response(own, grid), std::nullopt, own.error, own.sum_variance};
    constexpr int kMiddle = kLags + kLags / 2;
    if (own.count == 0 || centred_(kMiddle, kMiddle) < count_ * std::pow(kLeastOthersDeviationW, 2)) return found;
    const Candidate shared = Pruned(Extended(own, true));
    if (!(shared.error < kOthersMustLeave * own.error)) return found;
    if (shared.gains[shared.count - 1] > 0)
      return {Response(shared, grid), std::nullopt, shared.error, shared.sum_variance};
    found.with_fans = Response(shared, grid);
    found.squared_error = shared.error;
    return found;
  }

 private:
  HeatResponse Response(const Candidate& found, const LagGrid& grid) const {
    HeatResponse response{.constant_c = target_mean_, .follows_inlet = follows_inlet_};
    for (int i = 0; i < found.count; ++i) {
      const Pole pole{found.gains[i], grid.TimeConstantS(found.terms[i].position)};
      response.constant_c -= pole.resistance_c_per_w * Blend(found.terms[i]).Of(means_);
      if (found.terms[i].of_others) {
        response.others = pole;
      } else {
        response.poles.push_back(pole);
      }
    }
    std::ranges::sort(response.poles, {}, &Pole::time_constant_s);
    return response;
  }

  static bool IsSpaced(const Candidate& trial) {
    for (int i = 0; i < trial.count; ++i) {
      const Term term = trial.terms[i];
      if (term.position < 0 || term.position > kLags - 1) return false;
      for (int k = 0; k < i; ++k) {
        if (term.of_others == trial.terms[k].of_others &&
            std::abs(term.position - trial.terms[k].position) < kLeastPoleDistance) {
          return false;
        }
      }
    }
    return true;
  }

  static bool IsPhysical(const Candidate& trial) {
    double own = 0;
    double others = 0;
    for (int i = 0; i < trial.count; ++i) {
      if (!trial.terms[i].of_others && !(trial.gains[i] > 0)) return false;
      (trial.terms[i].of_others ? others : own) += trial.gains[i];
    }
    return others >= -kMostFanRelief * own && others <= own;
  }

  Candidate Solved(Candidate trial) const {
    constexpr double kRidge = 1e-6;  // W² for each span: a constant power gets no gain from rounding
    trial.error = std::numeric_limits<double>::infinity();
    if (!IsSpaced(trial)) return trial;
    std::array<Blend, kMostTerms> blends;
    Eigen::Matrix4d normal = Eigen::Matrix4d::Identity();
    Eigen::Vector4d right = Eigen::Vector4d::Zero();
    for (int i = 0; i < trial.count; ++i) {
      const Blend& a = blends[i] = Blend(trial.terms[i]);
      right[i] = a.Of(target_);
      for (int k = 0; k <= i; ++k) {
        const Blend& b = blends[k];
        normal(i, k) = normal(k, i) = a.weights.dot(centred_.block<4, 4>(a.first, b.first).lazyProduct(b.weights));
      }
      normal(i, i) += kRidge * count_;
    }
    const Eigen::Matrix4d inverse = normal.inverse();
    trial.gains = inverse * right;
    trial.sum_variance = inverse.sum() - (kMostTerms - trial.count);
    // In full, so that an inexact solution of nearly dependent lags cannot look better than it is.
    const double error = flat_.error - trial.gains.dot(2 * right - normal * trial.gains);
    if (IsPhysical(trial) && std::isfinite(error)) trial.error = std::max(0.0, error);
    return trial;
  }

  bool Improve(Candidate& best, const Candidate& trial) const {
    const Candidate solved = Solved(trial);
    if (!(solved.error < best.error)) return false;
    best = solved;
    return true;
  }

  // Moves one time constant at a time, in ever smaller steps.
  Candidate Refined(Candidate best) const {
    constexpr int kMostSweeps = 4;
    if (!std::isfinite(best.error)) return best;
    for (const double step : {1.0, 0.4, 0.15, 0.05}) {
      bool moved = true;
      for (int sweep = 0; moved && sweep < kMostSweeps; ++sweep) {
        moved = false;
        for (int i = 0; i < best.count; ++i) {
          Candidate faster = best;
          Candidate slower = best;
          faster.terms[i].position -= step;
          slower.terms[i].position += step;
          moved |= Improve(best, faster) || Improve(best, slower);
        }
      }
    }
    return best;
  }

  Candidate Extended(const Candidate& start, bool of_others) const {
    Candidate best;
    for (int at = 0; at < kLags; ++at) Improve(best, start.With({static_cast<double>(at), of_others}));
    return Refined(best);
  }

  // A pole may only have stood in for the other GPUs, whose term is the last.
  Candidate Pruned(const Candidate& full) const {
    if (full.count < 3) return full;
    Candidate best;
    for (int dropped = 0; dropped + 1 < full.count; ++dropped) {
      Candidate shorter;
      for (int i = 0; i < full.count; ++i) {
        if (i != dropped) shorter = shorter.With(full.terms[i]);
      }
      Improve(best, shorter);
    }
    best = Refined(best);
    return full.error < kTermMustLeave * best.error ? full : best;
  }

  double count_;
  Column means_;
  Products centred_;
  bool follows_inlet_;
  Column target_;
  double target_mean_ = 0;
  Candidate flat_;
};

// Inlet air is left out where it makes the fit worse, as it does under a cold plate.
Search SearchOf(const Products& sums, bool has_inlet) {
  Search plain(sums, false);
  if (!has_inlet) return plain;
  const Search with_inlet(sums, true);
  return plain.OnePole().error < kTermMustLeave * with_inlet.OnePole().error ? plain : with_inlet;
}

// Sums the products of the columns, a batch of spans at a time.
class ProductSums {
 public:
  auto NextColumn() {
    if (filled_ == kBatch) Flush();
    return batch_.col(filled_++);
  }
  Products Total() {
    Flush();
    return sums_.selfadjointView<Eigen::Lower>();
  }

 private:
  static constexpr int kBatch = 64;

  void Flush() {
    if (filled_ > 0) sums_.selfadjointView<Eigen::Lower>().rankUpdate(batch_.leftCols(filled_));
    filled_ = 0;
  }

  Products sums_ = Products::Zero();
  Eigen::Matrix<double, kColumns, kBatch> batch_;
  int filled_ = 0;
};

FoundResponses SearchOn(const std::vector<double>& power_w, const LagGrid& grid, const HostDrive& host,
                        const GpuDrive& drive, const telemetry::DeviceDigest& gpu, std::size_t early_count) {
  const bool has_inlet = !host.inlet_c.empty();
  Lags own = Lags::Constant(power_w.front());
  Lags others = Lags::Constant(drive.others_power_w.front());
  ProductSums sums;
  FoundResponses found;
  for (std::size_t i = 0, used = 0; used < drive.usable.size(); ++i) {
    own -= power_w[i];
    others -= drive.others_power_w[i];
    if (i == drive.usable[used]) {
      const Eigen::Map<const Lags> mean(grid.mean[i].data());
      auto column = sums.NextColumn();
      column.head<kLags>() = power_w[i] + mean * own;
      column.segment<kLags>(kLags) = drive.others_power_w[i] + mean * others;
      column[kInlet] = has_inlet ? host.inlet_c[i] : 0;
      column[kTemp] = gpu.buckets[i].temp_c;
      column[kOne] = 1;
      if (++used == early_count) found.early = SearchOf(sums.Total(), has_inlet).Best(grid);
    }
    const Eigen::Map<const Lags> at_end(grid.at_end[i].data());
    own = power_w[i] + at_end * own;
    others = drive.others_power_w[i] + at_end * others;
  }
  found.whole = SearchOf(sums.Total(), has_inlet).Best(grid);
  return found;
}

void TakeIfBetter(const FoundResponse& advanced, FoundResponse& found) {
  if (!(advanced.squared_error < kTermMustLeave * found.squared_error)) return;
  found = advanced;
  found.response.advances_power = true;
  if (found.with_fans) found.with_fans->advances_power = true;
}

}  // namespace

LagGrid::LagGrid(const HostDrive& host)
    : fastest_s(std::max(host.span_s, 1e-3) / 4),
      slowest_s(std::max(16 * fastest_s, std::min(kSlowestS, host.covered_s / 3))),
      at_end(host.paces.size()),
      mean(host.paces.size()) {
  for (int lag = 0; lag < kSize; ++lag) {
    const double time_constant_s = TimeConstantS(lag);
    Decay decay;
    for (std::size_t i = 0; i < host.paces.size(); ++i) {
      if (i == 0 || host.paces[i] != host.paces[i - 1]) decay = DecayOver(host.paces[i], time_constant_s);
      at_end[i][lag] = decay.at_end;
      mean[i][lag] = decay.mean;
    }
  }
}

double LagGrid::TimeConstantS(double position) const {
  return fastest_s * std::pow(slowest_s / fastest_s, position / (kSize - 1));
}

FoundResponses SearchPoles(const LagGrid& grid, const HostDrive& host, const GpuDrive& drive,
                           const telemetry::DeviceDigest& gpu, std::size_t early_count) {
  FoundResponses found = SearchOn(drive.power_w, grid, host, drive, gpu, early_count);
  if (drive.advanced_power_w.empty()) return found;
  const FoundResponses advanced = SearchOn(drive.advanced_power_w, grid, host, drive, gpu, early_count);
  TakeIfBetter(advanced.whole, found.whole);
  TakeIfBetter(advanced.early, found.early);
  return found;
}

}  // namespace gputriage::thermal
