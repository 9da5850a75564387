#include "live/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "devices/bmc.h"
#include "live/recording_folder.h"
#include "live/run_details.h"
#include "live/steady_time.h"

namespace gputriage::live {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Clock::duration kHealthEvery = 10s;
constexpr Clock::duration kNodeEveryAtLeast = 1s;  // a BMC updates no faster
constexpr Clock::duration kWaitForIdleNode = 3s;
constexpr Clock::duration kWaitForDriver = 5s;
constexpr Clock::duration kWaitForBmc = 1s;
constexpr std::size_t kMostXids = 1000;
constexpr std::size_t kMostWarnings = 100;

}  // namespace

class Recorder::Session : public std::enable_shared_from_this<Session> {
 public:
  Session(std::shared_ptr<const devices::Nvml> nvml, RecorderOptions options)
      : nvml_(std::move(nvml)), options_(std::move(options)), details_(DescribeMachine(*nvml_)) {
    details_.interval_s = options_.interval_s;
    unwritten_health_ = details_.latest_health;
    details_.facts.idle_gpu_power_w = IdleGpuPowerW(*nvml_, details_.latest_health);
    if (options_.folder.empty()) return;
    folder_.emplace(options_.folder, details_.host, details_.gpus);
    folder_->ReplaceDetails(ToJson(details_));
  }

  void MeasureIdleNode() {
    if (!options_.bmc) return;
    std::unique_lock lock(mutex_);
    Launch(node_worker_, &Session::SampleNode);
    if (details_.facts.idle_gpu_power_w) changed_.wait_for(lock, kWaitForIdleNode, [&] { return node_was_asked_; });
  }

  void Start() {
    Change([&](RunDetails& details) {
      if (details.started || stopping_) return;
      details.started = Now();
      Launch(gpu_worker_, &Session::SampleGpus);
    });
    changed_.notify_all();
  }

  RecordingResult Finish() {
    std::unique_lock lock(mutex_);
    if (std::exchange(stopping_, true)) return details_.result;
    const TimeNs ended = Now();
    changed_.notify_all();
    const bool driver_answers = Await(gpu_worker_, kWaitForDriver, lock);
    Await(node_worker_, kWaitForBmc, lock);
    lock.unlock();
    if (!driver_answers) Fault("The GPU driver stopped answering, so the readings end early.");
    Close();
    Change([&](RunDetails& details) {
      details.ended = ended;
      details.result.duration_s = ToSeconds(ended - details.started.value_or(ended));
      if (driver_answers) details.result.health_at_end = details.latest_health;
    });
    return Result();
  }

  RecordingResult Result() const {
    const std::lock_guard lock(mutex_);
    return details_.result;
  }

  // Changes the details and saves them.
  void Change(const std::function<void(RunDetails&)>& change) {
    try {
      const std::lock_guard lock(mutex_);
      change(details_);
      if (folder_) folder_->ReplaceDetails(ToJson(details_));
    } catch (const std::exception& error) {
      if (Remember(error.what(), true)) Announce(error.what());
    }
  }

 private:
  struct Worker {
    std::thread thread;
    bool running = false;
  };

  void Launch(Worker& worker, void (Session::*work)()) {
    worker.thread = std::thread([self = shared_from_this(), &worker, work] {
      try {
        (*self.*work)();
      } catch (const std::exception& error) {
        self->Fault(std::string("Sampling stopped: ") + error.what());
      }
      const std::lock_guard lock(self->mutex_);
      worker.running = false;
      self->changed_.notify_all();
    });
    worker.running = true;
  }

  bool Await(Worker& worker, Clock::duration patience, std::unique_lock<std::mutex>& lock) {
    if (!worker.thread.joinable()) return true;
    const bool ended = changed_.wait_for(lock, patience, [&] { return !worker.running; });
    ended ? worker.thread.join() : worker.thread.detach();
    return ended;
  }

  // False once the recording is to stop.
  bool SleepUntil(Clock::time_point time) {
    std::unique_lock lock(mutex_);
    return !changed_.wait_until(lock, time, [&] { return stopping_; });
  }

  // Counted on the steady clock, so that setting the system's clock bends no duration.
  TimeNs Now() const {
    const auto now = wall_origin_ + (Clock::now() - steady_origin_);
    return std::chrono::nanoseconds(std::chrono::floor<std::chrono::milliseconds>(now.time_since_epoch())).count();
  }

  Clock::duration Interval() const { return std::chrono::nanoseconds(FromSeconds(options_.interval_s)); }

  void SampleGpus() {
    Clock::time_point tick = Clock::now();
    Clock::time_point health_due = tick + kHealthEvery;
    do {
      ReadGpus();
      if (tick >= health_due) {
        ReadHealth();
        health_due = tick + kHealthEvery;
      }
      tick = NextTick(tick, Interval());
    } while (SleepUntil(tick));
    ReadGpus();
    ReadHealth();
  }

  void ReadGpus() {
    const TimeNs time = Now();
    std::vector<Sample> samples;
    const std::vector<devices::GpuHealth> health = std::exchange(unwritten_health_, {});
    for (std::size_t gpu = 0; gpu < nvml_->Gpus().size(); ++gpu) {
      devices::GpuReading reading = nvml_->Read(gpu);
      if (gpu < health.size() && reading.sample.HasReadings()) health[gpu].AddTo(reading.sample);
      Stamp(reading.sample, gpu, time);
      if (reading.lost) WarnOfLoss(gpu);
      if (reading.sample.present != 0) samples.push_back(reading.sample);
      const std::lock_guard lock(callback_mutex_);
      if (options_.on_reading && !closed_) options_.on_reading(gpu, reading);
    }
    Append(samples, &RecordingResult::gpu_readings);
    for (const devices::XidEvent& xid : nvml_->NewXids()) {
      if (const std::lock_guard lock(mutex_); details_.result.xids.size() < kMostXids)
        details_.result.xids.push_back(xid);
      Warn(fmt::format("{} reported Xid {}.", xid.gpu ? nvml_->Gpus()[*xid.gpu].Label() : "A GPU", xid.code));
    }
  }

  void WarnOfLoss(std::size_t gpu) {
    const std::string& problem = nvml_->OpenProblem(gpu);
    Warn(nvml_->Gpus()[gpu].Label() +
         (problem.empty() ? " has fallen off the bus or needs a reset." : " cannot be opened: " + problem + "."));
  }

  void ReadHealth() {
    std::vector<devices::GpuHealth> health;
    const std::vector<devices::GpuHealth> at_start = Result().health_at_start;
    for (std::size_t gpu = 0; gpu < at_start.size(); ++gpu) {
      const devices::GpuHealth& now = health.emplace_back(nvml_->Health(gpu));
      if (at_start[gpu].ecc_uncorrected && now.ecc_uncorrected > at_start[gpu].ecc_uncorrected) {
        Warn(nvml_->Gpus()[gpu].Label() + " had an uncorrectable memory error.");
      }
    }
    unwritten_health_ = health;
    Change([&](RunDetails& details) { details.latest_health = std::move(health); });
  }

  void SampleNode() {
    const std::optional<devices::BmcReading> before = AskBmc();
    std::unique_lock lock(mutex_);
    if (before && !details_.started && details_.facts.idle_gpu_power_w)
      details_.facts.idle_node_power_w = before->power_w;
    node_was_asked_ = true;
    changed_.notify_all();
    const bool came_late = details_.started.has_value();
    changed_.wait(lock, [&] { return details_.started || stopping_; });
    lock.unlock();
    if (came_late) AppendNode(before);
    for (auto tick = Clock::now(); SleepUntil(tick); tick = NextTick(tick, std::max(Interval(), kNodeEveryAtLeast))) {
      AppendNode(AskBmc());
    }
  }

  std::optional<devices::BmcReading> AskBmc() {
    try {
      const devices::BmcReading reading = options_.bmc->Read();
      const std::lock_guard lock(mutex_);
      details_.node_power_source = options_.bmc->PowerSource();
      return reading;
    } catch (const Error& error) {
      Warn(std::string("A reading of node power is missing: ") + error.what());
      return std::nullopt;
    }
  }

  void AppendNode(const std::optional<devices::BmcReading>& reading) {
    if (!reading) return;
    Sample sample{};
    Stamp(sample, nvml_->Gpus().size(), Now());
    if (reading->power_w) sample.Set(Metric::kPowerW, *reading->power_w);
    if (reading->inlet_c) sample.Set(Metric::kTempC, *reading->inlet_c);
    Append({&sample, 1}, &RecordingResult::node_readings);
  }

  static void Stamp(Sample& sample, std::size_t position, TimeNs time) {
    sample.device = static_cast<DeviceId>(position);
    sample.time = time;
    sample.time_kind = TimeKind::kUtc;
  }

  void Append(std::span<Sample> samples, std::uint64_t RecordingResult::*count) {
    try {
      const std::lock_guard lock(mutex_);
      // A BMC's late answer describes the machine after the work.
      if (details_.ended || (stopping_ && count == &RecordingResult::node_readings)) return;
      if (folder_) folder_->Append(samples);
      details_.result.*count += samples.size();
    } catch (const SystemError& error) {
      Fault(error.what());
    }
  }

  // True the first time that this warning is seen.
  bool Remember(const std::string& warning, bool loses_data) {
    const std::lock_guard lock(mutex_);
    if (loses_data) details_.result.complete = false;
    std::vector<std::string>& warnings = details_.result.warnings;
    if (warnings.size() >= kMostWarnings || std::ranges::find(warnings, warning) != warnings.end()) return false;
    warnings.push_back(warning);
    return true;
  }

  void Announce(const std::string& warning) {
    const std::lock_guard lock(callback_mutex_);
    if (options_.on_warning && !closed_) options_.on_warning(warning);
  }

  void Warn(const std::string& warning, bool loses_data = false) {
    if (!Remember(warning, loses_data)) return;
    Announce(warning);
    Change([](RunDetails& /*details*/) {});
  }
  void Fault(const std::string& warning) { Warn(warning, true); }

  // A thread that comes back from the driver after this must not call into objects that are gone.
  void Close() {
    const std::lock_guard lock(callback_mutex_);
    closed_ = true;
  }

  const std::shared_ptr<const devices::Nvml> nvml_;
  const RecorderOptions options_;
  const std::chrono::system_clock::time_point wall_origin_ = std::chrono::system_clock::now();
  const Clock::time_point steady_origin_ = Clock::now();

  std::vector<devices::GpuHealth> unwritten_health_;  // goes with the next readings; the polling thread's own
  std::recursive_mutex callback_mutex_;
  bool closed_ = false;

  mutable std::mutex mutex_;  // guards what follows, and is never held across a call to the driver or the BMC
  std::condition_variable changed_;
  RunDetails details_;
  std::optional<RecordingFolder> folder_;
  Worker gpu_worker_;
  Worker node_worker_;
  bool node_was_asked_ = false;
  bool stopping_ = false;
};

Recorder::Recorder(std::shared_ptr<const devices::Nvml> nvml, RecorderOptions options)
    : session_(std::make_shared<Session>(std::move(nvml), std::move(options))) {
  session_->MeasureIdleNode();
}

Recorder::~Recorder() { session_->Finish(); }

void Recorder::Note(const std::function<void(RunFacts&)>& change) {
  session_->Change([&](RunDetails& details) { change(details.facts); });
}

void Recorder::NoteJob(const std::string& program, std::optional<int> exit_status) {
  session_->Change([&](RunDetails& details) {
    details.program = program;
    details.exit_status = exit_status;
  });
}

void Recorder::Start() { session_->Start(); }

RecordingResult Recorder::Finish() { return session_->Finish(); }

}  // namespace gputriage::live
