#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "devices/nvml.h"
#include "model/run_facts.h"

namespace gputriage::devices {
class Bmc;
}

namespace gputriage::live {

struct RecorderOptions {
  std::string folder;  // new or empty; without one the GPUs are watched and nothing is written
  double interval_s = 1;
  std::shared_ptr<devices::Bmc> bmc;  // for node power; may be null
  // Given each reading, on the sampling thread, with its time set. Must be quick. Never called after Finish.
  std::function<void(std::size_t gpu, const devices::GpuReading& reading)> on_reading;
  // Given each problem once, as it happens, on any thread.
  std::function<void(const std::string& warning)> on_warning;
};

// What a recorder saw. The health of each GPU is in the order of Nvml::Gpus().
struct RecordingResult {
  double duration_s = 0;
  std::uint64_t gpu_readings = 0;
  std::uint64_t node_readings = 0;
  std::vector<devices::GpuHealth> health_at_start;
  std::vector<devices::GpuHealth> health_at_end;  // empty where the driver no longer answers
  std::vector<devices::XidEvent> xids;
  std::vector<std::string> warnings;
  bool complete = true;  // false after a failed write or a driver that hung
};

// Samples the GPUs and the node in the background, into a recording: run.json and samples.csv. Once it has been
// constructed it throws nothing: a fault becomes a warning.
class Recorder {
 public:
  // Claims the folder, and notes the machine, its health and, if no GPU is busy, its idle power. Throws UsageError for
  // a folder that is in use and SystemError for one that cannot be written. Note the labels, then Start.
  Recorder(std::shared_ptr<const devices::Nvml> nvml, RecorderOptions options);
  ~Recorder();  // finishes
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // Changes the labels, setup, work, throughput or findings, which are saved at once. Also allowed after Finish.
  void Note(const std::function<void(RunFacts& facts)>& change);
  // The name of the program that was run, never its arguments, and its exit status once that is known.
  void NoteJob(const std::string& program, std::optional<int> exit_status);

  void Start();
  // Takes a last reading and the health at the end. Gives up on a hung driver or BMC after a few seconds.
  RecordingResult Finish();

 private:
  class Session;
  std::shared_ptr<Session> session_;  // shared with threads that may be stuck in the driver
};

}  // namespace gputriage::live
