#include "report/perfetto.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/render.h"

namespace gputriage::report {

PerfettoWriter::PerfettoWriter(std::function<void(std::string_view)> write) : write_(std::move(write)) {
  write_(R"({"displayTimeUnit":"ms","traceEvents":[)");
}

void PerfettoWriter::Emit(const std::string& event) {
  write_(empty_ ? "\n" : ",\n");
  write_(event);
  empty_ = false;
}

void PerfettoWriter::Add(const std::string& process, std::string_view thread, std::string_view name, double start_s,
                         double duration_s) {
  const auto [known_process, new_process] = processes_.try_emplace(process, processes_.size() + 1);
  const std::size_t pid = known_process->second;
  const auto [known_thread, new_thread] = threads_.try_emplace({pid, std::string(thread)}, threads_.size() + 1);
  const std::size_t tid = known_thread->second;
  const auto label = [&](std::string_view kind, std::string_view text) {
    Emit(fmt::format(R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})", kind, pid, tid,
                     ToJson(text, false)));
  };
  if (new_process) label("process_name", process);
  if (new_thread) label("thread_name", thread);
  // Clock error can leave a transfer with a slightly negative length.
  Emit(fmt::format(R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f}}})", ToJson(name, false), pid,
                   tid, start_s * 1e6, std::max(0.0, duration_s) * 1e6));
}

void PerfettoWriter::Finish() { write_("\n]}\n"); }

}  // namespace gputriage::report
