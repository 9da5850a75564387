#include "io/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>

#include "base/error.h"
#include "io/descriptor.h"

namespace gputriage::io {
namespace {

constexpr std::size_t kErrorBytesKept = 4096;

struct Pipe {
  Descriptor reading;
  Descriptor writing;

  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
      throw SystemError(std::string("cannot make a pipe: ") + std::strerror(errno));
    reading = Descriptor(ends[0]);
    writing = Descriptor(ends[1]);
  }
};

// Kills the process unless it was waited for.
class Child {
 public:
  explicit Child(pid_t pid) : pid_(pid) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) Wait();
  }

  int Wait() {
    int status = 0;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    pid_ = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }

 private:
  pid_t pid_;
};

std::vector<char*> Pointers(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> Environment(const std::vector<std::string>& overrides) {
  std::vector<std::string> entries = overrides;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(overrides, [&](const std::string& added) { return added.starts_with(name); })) {
      entries.emplace_back(*entry);
    }
  }
  return entries;
}

std::optional<pid_t> Spawn(const ProcessRequest& request, const Pipe& out, const Pipe& errors) {
  // Opened here, since a path under /proc/self would mean something else in the child.
  const Descriptor input(open(request.input_path.c_str(), O_RDONLY | O_CLOEXEC));
  if (input.Get() < 0) throw InputError(request.input_path + ": " + std::strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.Get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.writing.Get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.writing.Get(), STDERR_FILENO);
  const std::vector<std::string> environment = Environment(request.environment);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, request.arguments[0].c_str(), &actions, nullptr,
                                 Pointers(request.arguments).data(), Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) return std::nullopt;
  if (error != 0) throw SystemError("cannot run " + request.arguments[0] + ": " + std::strerror(error));
  return pid;
}

}  // namespace

ProcessResult RunProcess(const ProcessRequest& request, const std::function<void(std::string_view)>& output) {
  Pipe out;
  Pipe errors;
  const std::optional<pid_t> pid = Spawn(request, out, errors);
  if (!pid) return {};
  Child child(*pid);
  out.writing = Descriptor();
  errors.writing = Descriptor();

  ProcessResult result{.started = true};
  const auto start = std::chrono::steady_clock::now();
  std::array<pollfd, 2> streams = {{{out.reading.Get(), POLLIN, 0}, {errors.reading.Get(), POLLIN, 0}}};
  std::string buffer(std::size_t{64} << 10, '\0');
  while (streams[0].fd >= 0 || streams[1].fd >= 0) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    result.timed_out = request.timeout_s && elapsed.count() >= *request.timeout_s;
    if (result.timed_out) return result;
    const int wait_ms = request.timeout_s ? static_cast<int>((*request.timeout_s - elapsed.count()) * 1000) + 1 : -1;
    if (poll(streams.data(), streams.size(), wait_ms) <= 0) continue;
    for (pollfd& stream : streams) {
      if (stream.revents == 0) continue;
      const ssize_t size = read(stream.fd, buffer.data(), buffer.size());
      if (size <= 0) {
        if (size == 0 || errno != EINTR) stream.fd = -1;
      } else if (&stream == streams.data()) {
        output({buffer.data(), static_cast<std::size_t>(size)});
      } else if (result.errors.size() < kErrorBytesKept) {
        result.errors.append(buffer.data(), static_cast<std::size_t>(size));
      }
    }
  }
  result.status = child.Wait();
  return result;
}

}  // namespace gputriage::io
