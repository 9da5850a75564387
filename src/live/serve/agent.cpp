#include "live/serve/agent.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "diagnose/silences.h"
#include "io/environment.h"
#include "live/serve/driver_findings.h"
#include "live/serve/error_window.h"
#include "live/serve/log_follower.h"
#include "live/serve/track_window.h"
#include "live/steady_time.h"

namespace gputriage::live {
namespace {

using Steady = std::chrono::steady_clock;

constexpr double kDriverPatienceS = 3;  // beyond two intervals
constexpr double kBmcIntervalS = 5;
constexpr double kBmcPatienceS = 30;
constexpr double kAnalysisPatienceS = 60;
constexpr int kPollsPerAnalysis = 5;
constexpr TimeNs kLeastClockStepNs = kNsPerSecond;

// The steady clock, like the kernel's log, counts from the boot.
TimeNs Uptime() { return std::chrono::nanoseconds(Steady::now().time_since_epoch()).count(); }

[[noreturn]] void Every(double period_s, const std::function<void()>& work) {
  const std::chrono::nanoseconds period(FromSeconds(period_s));
  for (Steady::time_point tick = Steady::now();; std::this_thread::sleep_until(tick)) {
    work();
    tick = NextTick(tick, period);
  }
}

}  // namespace

class Agent::Watch : public std::enable_shared_from_this<Watch> {
 public:
  explicit Watch(AgentOptions options)
      : options_(std::move(options)),
        host_(options_.host.empty() ? io::LocalHostName() : options_.host),
        node_window_({GpuIdentity{}}, options_.window_s),
        errors_(host_, options_.window_s) {
    try {
      log_.emplace(options_.kernel_log.value_or("/dev/kmsg"));
    } catch (const InputError& error) {
      if (options_.kernel_log) throw;
      Warn("log", fmt::format("{} Only the Xids that NVML reports are seen; --kernel-log names a file.", error.what()));
    }
  }

  void Start() {
    Launch(&Watch::SampleGpus);
    if (options_.bmc) Launch(&Watch::SampleNode);
    Launch(&Watch::FollowAndAnalyse);
  }

  NodeState State() const {
    const std::lock_guard lock(mutex_);
    NodeState state = latest_;
    state.host = host_;
    state.sample_age_s = SecondsSince(gpus_read_);
    if (DriverIsLate(state)) state.readings.clear();
    if (SecondsSince(node_read_) > kBmcPatienceS + options_.interval_s) state.node = {};
    if (SecondsSince(analysed_) > kAnalysisPatienceS) state.analysis.reset();
    return state;
  }

  void ThrowIfFailed() const {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool DriverIsLate(const NodeState& state) const {
    return state.sample_age_s > kDriverPatienceS + 2 * options_.interval_s;
  }

  // The wall clock, but it steps only when the errors step with it. Needs the mutex.
  TimeNs ErrorClock() const { return boot_time_ + Uptime(); }

  // Else, after the clock was set, errors would leave the window at once, or go uncounted until it caught up.
  void FollowClockStep() {
    const std::lock_guard lock(mutex_);
    const TimeNs step_ns = io::WallTime() - ErrorClock();
    if (std::abs(step_ns) < kLeastClockStepNs) return;
    boot_time_ += step_ns;
    errors_.Shift(step_ns);
    incidents_.Shift(step_ns);
  }

  void Launch(void (Watch::*work)()) {
    std::thread([self = shared_from_this(), work] {
      try {
        (*self.*work)();
      } catch (const std::exception&) {
        const std::lock_guard lock(self->mutex_);
        self->failure_ = std::current_exception();
      }
    }).detach();
  }

  // A topic's warning is announced when it arises, and stands in reports until an empty one replaces it.
  void Warn(const std::string& topic, const std::string& warning) {
    std::unique_lock lock(mutex_);
    const bool is_new = std::exchange(warnings_[topic], warning).empty() && !warning.empty();
    lock.unlock();
    if (is_new && options_.on_warning) options_.on_warning(warning);
  }

  void SampleGpus() {
    const devices::Nvml nvml;
    {
      const std::lock_guard lock(mutex_);
      latest_.gpus = nvml.Gpus();
      gpu_window_.emplace(nvml.Gpus(), options_.window_s);
    }
    constexpr int kReadingsPerHealth = 30;  // it takes dozens of calls
    int readings = 0;
    Every(options_.interval_s, [&] {
      ReadGpus(nvml, readings == 0);
      readings = (readings + 1) % kReadingsPerHealth;
    });
  }

  void ReadGpus(const devices::Nvml& nvml, bool reads_health) {
    const Steady::time_point began = Steady::now();  // so that a round that hung half-way comes out stale
    const TimeNs time = io::WallTime();
    std::vector<devices::GpuReading> readings;
    for (DeviceId gpu = 0; gpu < nvml.Gpus().size(); ++gpu) {
      Sample& sample = readings.emplace_back(nvml.Read(gpu)).sample;
      if (reads_health && sample.HasReadings()) nvml.Health(gpu).AddTo(sample);
      sample.device = gpu;
      sample.time = time;
      sample.time_kind = TimeKind::kUtc;
    }
    const std::vector<devices::XidEvent> xids = nvml.NewXids();
    const std::lock_guard lock(mutex_);
    for (const devices::GpuReading& reading : readings) gpu_window_->Add(reading.sample);
    for (const devices::XidEvent& xid : xids) {
      if (!xid.gpu) continue;
      const std::string& pci = nvml.Gpus()[*xid.gpu].pci;
      const auto code = static_cast<std::uint32_t>(xid.code);
      const TimeNs now = ErrorClock();
      if (follows_log_) {  // it may be the wrong file, or its logger may have stalled
        errors_.ExpectXid(pci, code, now - FromSeconds(SecondsSince(gpus_read_)), now);
      } else {
        errors_.AddXid(pci, code, now);
      }
    }
    latest_.readings = std::move(readings);
    gpus_read_ = began;
  }

  void SampleNode() {
    Every(std::max(options_.interval_s, kBmcIntervalS), [&] {
      devices::BmcReading reading;
      try {
        reading = options_.bmc->Read();
        Warn("bmc", "");
      } catch (const Error& error) {
        Warn("bmc", fmt::format("The BMC gives no reading: {}", error.what()));
      }
      Sample sample{.time = io::WallTime(), .time_kind = TimeKind::kUtc, .values = {}};
      if (reading.power_w) sample.Set(Metric::kPowerW, *reading.power_w);
      if (reading.inlet_c) sample.Set(Metric::kTempC, *reading.inlet_c);
      const std::lock_guard lock(mutex_);
      if (sample.present != 0) node_window_.Add(sample);
      latest_.node = reading;
      node_read_ = Steady::now();
    });
  }

  void FollowAndAnalyse() {
    int polls = 0;
    Every(std::clamp(options_.interval_s, 0.1, 1.0), [&] {
      FollowClockStep();
      if (log_) FollowLog(*log_);
      if (polls == 0) Analyse();
      polls = (polls + 1) % kPollsPerAnalysis;
    });
  }

  void FollowLog(LogFollower& log) {
    const bool readable = log.Poll([&](std::string_view line) {
      parser_.Forget();
      const sources::kernel::Entry entry = parser_.Parse(line);
      if (entry.kind == sources::kernel::EntryKind::kOrdinary) return;
      if (!entry.prefix.host.empty() && ShortHostName(entry.prefix.host) != ShortHostName(host_)) {
        Warn("host", fmt::format("The kernel log's lines from {} are left out, since this node is {} (--host).",
                                 Quoted(entry.prefix.host), Quoted(host_)));
        return;
      }
      // The kernel's stamps drift from every other clock, so they date only the backlog. A pipe's writer may come
      // late, and send the backlog then.
      const TimeNs stamp = entry.prefix.uptime;
      if (log.IsPipe() && stamp >= 0 && IsReplayed(stamp)) return;
      const bool is_old = stamp >= 0 && (log.IsInBacklog() || (log.IsPipe() && stamp < started_uptime_));
      const std::lock_guard lock(mutex_);
      errors_.Add(entry, is_old ? boot_time_ + std::min(stamp, started_uptime_) : ErrorClock());
    });
    Warn("log", readable ? "" : "The kernel log cannot be read, so only the Xids that NVML reports are seen.");
    const std::lock_guard lock(mutex_);
    follows_log_ = readable;
  }

  // A pipe's writer that was restarted sends the kernel's whole buffer again. Lines that are merely out of order have
  // nearly the same stamp, and come together.
  bool IsReplayed(TimeNs stamp) {
    if (stamp <= newest_stamp_) return newest_stamp_ - stamp > kNsPerSecond || SecondsSince(newest_stamp_read_) > 2;
    newest_stamp_ = stamp;
    newest_stamp_read_ = Steady::now();
    return false;
  }

  // A file that is being edited must not wake anyone, so its last good entries stand.
  void Silence(NodeAnalysis& analysis) {
    try {
      if (options_.silence_file) silences_ = diagnose::ReadSilences(*options_.silence_file);
    } catch (const Error& error) {
      analysis.warnings.push_back(fmt::format("The earlier silences still apply. {}", error.what()));
    }
    ApplySilences(silences_, io::WallTime(), silenced_, analysis.diagnosis.findings);
  }

  void Analyse() {
    const auto analysis = std::make_shared<NodeAnalysis>();
    Gather(*analysis);
    diagnose::Evidence& evidence = analysis->evidence;
    evidence.faults = faults::StudyFaults(evidence.records, {});
    analysis->incidents = incidents_.Count(evidence.faults.incidents, evidence.records.log, analysis->time);
    analysis->diagnosis = diagnose::Diagnose(evidence);
    const NodeState state = State();
    if (evidence.fleet.empty() && !DriverIsLate(state)) return;  // too early to call anything healthy
    AddDriverFindings(state, DriverIsLate(state), io::WallTime(), analysis->diagnosis.findings);
    Silence(*analysis);
    LowerWhatNeedsNoAction(analysis->diagnosis.findings);
    const std::lock_guard lock(mutex_);
    latest_.analysis = analysis;
    analysed_ = Steady::now();
  }

  void Gather(NodeAnalysis& analysis) {
    const std::lock_guard lock(mutex_);
    const TimeNs now = ErrorClock();
    analysis.time = now;
    if (telemetry::Track gpus = gpu_window_ ? gpu_window_->Digest(now) : telemetry::Track(); !gpus.Empty())
      analysis.evidence.fleet.push_back({.host = host_, .gpus = std::move(gpus), .node = node_window_.Digest(now)});
    const TimeNs watched_since = boot_time_ + (log_ && log_->IsKernelBuffer() ? 0 : started_uptime_);
    KernelLog log = errors_.Log(watched_since, now, latest_.gpus);
    // Without a log, silence is not a check that passed.
    if (follows_log_ || !log.messages.empty()) analysis.evidence.records.log = std::move(log);
    analysis.follows_kernel_log = follows_log_;
    for (const auto& [topic, warning] : warnings_) {
      if (!warning.empty()) analysis.warnings.push_back(warning);
    }
  }

  std::vector<diagnose::SilenceRule> silences_;
  diagnose::SilenceMemory silenced_;
  const AgentOptions options_;
  const std::string host_;
  const TimeNs started_uptime_ = Uptime();
  TimeNs boot_time_ = io::WallTime() - started_uptime_;  // written under the mutex

  // The analysing thread's own.
  std::optional<LogFollower> log_;
  sources::kernel::EntryParser parser_;
  TimeNs newest_stamp_ = -1;
  Steady::time_point newest_stamp_read_;
  IncidentCounter incidents_{boot_time_ + started_uptime_};

  mutable std::mutex mutex_;  // guards what follows, and is never held across a call to the driver, BMC or disk
  NodeState latest_;
  Steady::time_point gpus_read_ = Steady::now();
  Steady::time_point node_read_ = gpus_read_;
  Steady::time_point analysed_ = gpus_read_;
  std::optional<TrackWindow> gpu_window_;
  TrackWindow node_window_;
  ErrorWindow errors_;
  bool follows_log_ = false;
  std::map<std::string, std::string> warnings_;
  std::exception_ptr failure_;
};

Agent::Agent(AgentOptions options) : watch_(std::make_shared<Watch>(std::move(options))) {}

void Agent::Start() { watch_->Start(); }
NodeState Agent::State() const { return watch_->State(); }
void Agent::ThrowIfFailed() const { watch_->ThrowIfFailed(); }

}  // namespace gputriage::live
