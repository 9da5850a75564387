#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace gputriage::report {

// Streams a timeline in the Chrome trace format, which ui.perfetto.dev opens.
class PerfettoWriter {
 public:
  explicit PerfettoWriter(std::function<void(std::string_view)> write);

  void Add(const std::string& process, std::string_view thread, std::string_view name, double start_s,
           double duration_s);
  void Finish();

 private:
  void Emit(const std::string& event);

  std::function<void(std::string_view)> write_;
  bool empty_ = true;
  std::map<std::string, std::size_t> processes_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> threads_;
};

}  // namespace gputriage::report
