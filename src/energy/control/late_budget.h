#pragma once

#include <array>

namespace gputriage::control {

// The running account of one latency target: each request earns a part of a late one, and each late one is paid for.
class LateBudget {
 public:
  void Add(double requests, double late, double step_s);

  // From 0 when the account is empty, to 1 when it is full.
  double Boldness() const;
  // The share of what the target allows that the last day has used.
  double Used() const;
  // From 0 to 1 as the late requests of the last day near all that the target allows.
  double Caution() const;
  // The target is being missed now, and the account cannot pay for it.
  bool IsOverdrawn() const;

  using Learnt = std::array<double, 4>;
  Learnt Save() const { return {balance_, saving_requests_, day_.requests, day_.late}; }
  void Resume(const Learnt& learnt);

 private:
  struct Tally {
    double requests = 0;
    double late = 0;
  };
  double Full() const;

  double balance_ = 0;  // in late requests; below 0 it is a debt
  // These fade with time.
  double saving_requests_ = 0;
  Tally moment_;
  Tally day_;
};

}  // namespace gputriage::control
