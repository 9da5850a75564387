#include "live/supervisor.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/text.h"
#include "io/descriptor.h"

namespace gputriage::live {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kStartWithinS = 60;  // opening eight GPUs takes many seconds without persistence mode
constexpr double kStopWithinS = 15;
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr int kSignalled = 128;
constexpr int kFailed = static_cast<int>(ExitStatus::kSystemFailed);
constexpr std::array kPassedOn = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

std::string LastError() { return std::generic_category().message(errno); }

int Checked(int result) {
  if (result < 0) throw SystemError("Cannot start a process: " + LastError() + ".");
  return result;
}

class Deadline {
 public:
  explicit Deadline(std::optional<double> limit_s) : limit_s_(limit_s) {}

  // For poll: 0 once it has passed. A long wait is cut into days.
  int LeftMs() const {
    if (!limit_s_) return -1;
    const double left_s = *limit_s_ - std::chrono::duration<double>(Clock::now() - start_).count();
    return left_s <= 0 ? 0 : static_cast<int>(std::min(left_s, 86400.0) * 1000) + 1;
  }

 private:
  std::optional<double> limit_s_;
  Clock::time_point start_ = Clock::now();
};

struct Child {
  pid_t pid = 0;
  std::optional<int> status;
  int signal = 0;  // that ended it

  bool Running() const { return pid > 0 && !status; }
  void Reap() {
    int raw = 0;
    if (!Running() || waitpid(pid, &raw, WNOHANG) != pid) return;
    signal = WIFSIGNALED(raw) ? WTERMSIG(raw) : 0;
    status = signal != 0 ? kSignalled + signal : WEXITSTATUS(raw);
  }
};

// Asked beforehand, so that a slip of the finger does not use up the recording's folder.
bool IsInstalled(const std::string& program) {
  const char* path = std::getenv("PATH");
  if (Contains(program, "/")) return access(program.c_str(), F_OK) == 0;
  return std::ranges::any_of(Split(path != nullptr ? path : "/bin:/usr/bin", ':'), [&](std::string_view folder) {
    return access(fmt::format("{}/{}", folder.empty() ? "." : folder, program).c_str(), F_OK) == 0;
  });
}

class Supervisor {
 public:
  explicit Supervisor(const Supervision& plan) : plan_(plan), old_child_action_(std::signal(SIGCHLD, SIG_DFL)) {
    sigset_t handled;
    sigemptyset(&handled);
    for (const int signal : kPassedOn) sigaddset(&handled, signal);
    sigaddset(&handled, SIGCHLD);
    signals_ = io::Descriptor(Checked(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK)));
    // A closed standard error or a limit on file size then fails the write instead of ending the process.
    sigaddset(&handled, SIGPIPE);
    sigaddset(&handled, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &handled, &old_mask_);
  }

  int Run() {
    StartObserver();
    WaitUntil([&] { return ready_ || !observer_.Running() || stop_signal_ != 0; }, kStartWithinS);
    const bool refused = observer_.status && observer_.signal == 0;
    if (!plan_.job.empty() && !refused && stop_signal_ == 0) return RunJob();
    if (ready_) WaitUntil([&] { return !observer_.Running() || stop_signal_ != 0; }, std::nullopt);
    const int status = StopObserver();
    return !plan_.job.empty() && stop_signal_ != 0 ? kSignalled + stop_signal_ : status;
  }

 private:
  // The observer keeps the signals blocked, so that it outlasts a Ctrl-C and sees the job wind down.
  void StartObserver() {
    std::array<int, 2> ends{};
    Checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()));
    socket_ = io::Descriptor(ends[0]);
    const io::Descriptor other_end(ends[1]);
    observer_.pid = Checked(fork());
    if (observer_.pid != 0) return;
    socket_ = io::Descriptor();
    int status = kFailed;
    try {
      status = plan_.observer(ObserverLink(other_end.Get()));
    } catch (const Error& error) {
      plan_.tell_user(error.what());
      status = static_cast<int>(error.Status());
    } catch (const std::exception& error) {
      plan_.tell_user(std::string("unexpected failure: ") + error.what());
    }
    _exit(status);  // no destructors: a thread may be stuck in a driver
  }

  [[noreturn]] void BecomeJob() const {
    for (const std::string& name : plan_.private_variables) unsetenv(name.c_str());
    std::vector<std::string> words = plan_.job;
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    (void)std::signal(SIGCHLD, old_child_action_);
    sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
    execvp(words.front().c_str(), pointers.data());
    const std::string reason = LastError();
    plan_.tell_user(fmt::format("Cannot run {}: {}.", Quoted(words.front()), reason));
    _exit(kCannotRun);
  }

  int RunJob() {
    if (!ready_) {
      plan_.tell_user("warning: The recorder did not start, so the command runs unrecorded.");
      if (observer_.Running()) kill(observer_.pid, SIGKILL);
    }
    job_.pid = Checked(fork());
    if (job_.pid == 0) BecomeJob();
    WaitUntil([&] { return !job_.Running(); }, std::nullopt);
    const int status = job_.status.value_or(kFailed);
    send(socket_.Get(), &status, sizeof status, MSG_NOSIGNAL);
    if (ready_) StopObserver();
    // A shell leaves a loop on Ctrl-C only if its child died of the signal.
    if (job_.signal == SIGINT && raise(SIGINT) == 0) {
      sigset_t interrupt;
      sigemptyset(&interrupt);
      sigaddset(&interrupt, SIGINT);
      sigprocmask(SIG_UNBLOCK, &interrupt, nullptr);
    }
    return status;
  }

  int StopObserver() {
    shutdown(socket_.Get(), SHUT_WR);
    WaitUntil([&] { return !observer_.Running(); }, kStopWithinS);
    if (observer_.Running()) {
      plan_.tell_user("warning: The recorder is stuck in the driver or on the disk, and was given up.");
      kill(observer_.pid, SIGKILL);
    }
    return observer_.signal == 0 ? observer_.status.value_or(kFailed) : kFailed;
  }

  void WaitUntil(const std::function<bool()>& done, std::optional<double> limit_s) {
    for (const Deadline deadline(limit_s); !done() && deadline.LeftMs() != 0;) {
      std::array<pollfd, 2> sources = {{{signals_.Get(), POLLIN, 0}, {heard_ ? -1 : socket_.Get(), POLLIN, 0}}};
      poll(sources.data(), sources.size(), deadline.LeftMs());
      if (char byte = 0; sources[1].revents != 0) {
        heard_ = true;
        ready_ = recv(socket_.Get(), &byte, 1, 0) == 1;
      }
      for (signalfd_siginfo info{}; read(signals_.Get(), &info, sizeof info) > 0;) Handle(info);
    }
  }

  void Handle(const signalfd_siginfo& info) {
    const int signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGCHLD) {
      ReapChildren();
    } else if (job_.Running()) {
      // The terminal signals the whole process group, except that a hang-up goes to the session's leader alone.
      const bool job_has_it = info.ssi_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
      if (!job_has_it && static_cast<pid_t>(info.ssi_pid) != job_.pid) kill(job_.pid, signal);
    } else if (struct sigaction action{};
               signal != SIGHUP || (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)) {
      stop_signal_ = signal;  // but not a hang-up under nohup
    }
  }

  void ReapChildren() {
    job_.Reap();
    if (!observer_.Running()) return;
    observer_.Reap();
    if (observer_.signal == 0) return;
    plan_.tell_user(
        fmt::format("warning: The recorder died of signal {}. What it had written is kept.", observer_.signal));
  }

  const Supervision& plan_;
  sighandler_t old_child_action_;
  sigset_t old_mask_{};
  io::Descriptor signals_;
  io::Descriptor socket_;
  Child observer_;
  Child job_;
  bool heard_ = false;  // the observer has said that it is ready, or never will
  bool ready_ = false;
  int stop_signal_ = 0;
};

}  // namespace

std::optional<int> ObserverLink::Observe(std::optional<double> limit_s) const {
  send(socket_, "R", 1, MSG_NOSIGNAL);
  pollfd source = {socket_, POLLIN, 0};
  for (const Deadline deadline(limit_s); deadline.LeftMs() != 0;) {
    if (poll(&source, 1, deadline.LeftMs()) <= 0) continue;
    int status = 0;
    return recv(socket_, &status, sizeof status, 0) == sizeof status ? std::optional(status) : std::nullopt;
  }
  return std::nullopt;
}

int Supervise(const Supervision& plan) {
  if (!plan.job.empty() && !IsInstalled(plan.job.front())) {
    const std::string& word = plan.job.front();
    const std::size_t equals = word.find('=');  // what follows may be a secret
    plan.tell_user(fmt::format("{}: command not found.{}", Quoted(word.substr(0, equals)),
                               equals != std::string::npos ? " To set a variable, put env before it." : ""));
    return kNotFound;
  }
  return Supervisor(plan).Run();
}

}  // namespace gputriage::live
