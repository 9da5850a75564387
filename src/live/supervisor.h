#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

// Runs a user's job beside an observer. Each has a process of its own, so that nothing that befalls the observer, not
// even a crash inside a driver, reaches the job or changes its exit status.
namespace gputriage::live {

class ObserverLink {
 public:
  explicit ObserverLink(int socket) : socket_(socket) {}

  // Lets the job start, and waits for its end, an order to stop or the time limit. Returns the job's status, if it
  // ended.
  std::optional<int> Observe(std::optional<double> limit_s) const;

 private:
  int socket_;
};

struct Supervision {
  std::vector<std::string> job;                // may be empty: the observer then runs until a signal stops it
  std::vector<std::string> private_variables;  // kept out of the job's environment
  // Runs in its own process. An Error that it throws before Observe keeps the job from starting.
  std::function<int(const ObserverLink&)> observer;
  std::function<void(const std::string&)> tell_user;
};

// Returns the job's status as a shell would give it, or the observer's where no job ran. Call it before any thread has
// been started, and exit afterwards: it leaves signals blocked.
int Supervise(const Supervision& plan);

}  // namespace gputriage::live
