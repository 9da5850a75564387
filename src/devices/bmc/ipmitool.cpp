#include "devices/bmc/ipmitool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "base/error.h"
#include "base/text.h"
#include "io/descriptor.h"
#include "io/subprocess.h"

namespace gputriage::devices {
namespace {

constexpr std::size_t kMostOutputBytes = std::size_t{1} << 20;
constexpr int kIpmiPort = 623;
constexpr std::array kLevels = {"USER", "OPERATOR", "ADMINISTRATOR"};

// ipmitool refuses a link, so an io::TemporaryFile will not do. This one lasts for one call, so that a killed recorder
// seldom leaves it behind.
class NamedFile {
 public:
  explicit NamedFile(std::string_view content) {
    const char* folder = secure_getenv("TMPDIR");
    path_ = fmt::format("{}/gputriage-sdr-XXXXXX", folder != nullptr && *folder != '\0' ? folder : "/tmp");
    const io::Descriptor file(mkostemp(path_.data(), O_CLOEXEC));
    if (file.Get() >= 0 && io::WriteAll(file.Get(), content)) return;
    if (file.Get() >= 0) unlink(path_.c_str());
    throw SystemError("cannot write ipmitool's list of sensors. Set TMPDIR to a writable folder with free space.");
  }
  NamedFile(const NamedFile&) = delete;
  NamedFile& operator=(const NamedFile&) = delete;
  ~NamedFile() { unlink(path_.c_str()); }

  const std::string& Path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace

std::string Ipmitool::DcmiPower(double timeout_s) {
  if (dcmi_denied_) return {};
  const std::vector<std::string> command = {"dcmi", "power", "reading"};
  const auto ask = [&](std::size_t level) {
    return level == 0 ? Run(command, timeout_s) : RunOnce(cipher_suites_.front(), level, command, timeout_s);
  };
  const auto is_too_low = [](const Answer& answer) {
    return Contains(answer.complaint, "because: Insufficient privilege");
  };
  Answer answer = ask(dcmi_level_);
  while (url_ && is_too_low(answer) && !dcmi_denied_) {
    if (dcmi_level_ + 1 < kLevels.size()) {
      answer = ask(++dcmi_level_);
      dcmi_denied_ = Contains(answer.complaint, "Unable to establish");
    } else {
      dcmi_denied_ = true;
    }
  }
  return answer.output;
}

bool Ipmitool::LoadSensorList(double timeout_s) {
  const NamedFile file("");
  if (!Run({"sdr", "dump", file.Path()}, timeout_s).complaint.empty()) return false;
  std::ifstream dump(file.Path(), std::ios::binary);
  sensor_list_.assign(std::istreambuf_iterator<char>(dump), {});
  return true;
}

std::string Ipmitool::Sdr(const std::vector<std::string>& command, double timeout_s) {
  const NamedFile file(sensor_list_);
  std::vector<std::string> whole = {"-S", file.Path(), "-c", "--", "sdr"};
  whole.insert(whole.end(), command.begin(), command.end());
  return Run(whole, timeout_s).output;
}

Ipmitool::Answer Ipmitool::Run(const std::vector<std::string>& command, double timeout_s) {
  // Left to choose a suite itself, ipmitool waits ten seconds on every call to a BMC that cannot list its suites.
  for (const std::string& suite : cipher_suites_) {
    Answer answer = RunOnce(suite, 0, command, timeout_s);
    if (Contains(answer.complaint, "Could not open device")) {
      throw SystemError("ipmitool cannot open /dev/ipmi0. That needs the ipmi_devintf module and, as a rule, root.");
    }
    if (Contains(answer.complaint, "Unable to establish")) continue;
    cipher_suites_ = std::vector<std::string>{suite};
    return answer;
  }
  throw SystemError(
      fmt::format("{}: no IPMI session. Check the address, the user and the password.", options_.address));
}

Ipmitool::Answer Ipmitool::RunOnce(const std::string& cipher_suite, std::size_t level,
                                   const std::vector<std::string>& command, double timeout_s) const {
  io::ProcessRequest request{.arguments = {"ipmitool"}, .environment = {"LC_ALL=C"}, .timeout_s = timeout_s};
  std::vector<std::string>& arguments = request.arguments;
  if (url_) {
    arguments.insert(arguments.end(),
                     {"-I", "lanplus", "-H", url_->host, "-p", std::to_string(url_->port.value_or(kIpmiPort)), "-C",
                      cipher_suite, "-L", kLevels.at(level), "-N", "1", "-R", "2", "-U", options_.user, "-E"});
    request.environment.push_back("IPMITOOL_PASSWORD=" + options_.password);
  }
  arguments.insert(arguments.end(), command.begin(), command.end());

  Answer answer;
  const io::ProcessResult result = io::RunProcess(request, [&](std::string_view text) {
    if (answer.output.size() < kMostOutputBytes) answer.output += text;
  });
  if (!result.started) throw SystemError("ipmitool is not installed. Install it, or reach the BMC through Redfish.");
  if (result.timed_out)
    throw SystemError(fmt::format("{}: the BMC did not answer within {} s.", options_.address, timeout_s));
  if (result.status != 0)
    answer.complaint = Trim(result.errors).empty() ? fmt::format("exit status {}", result.status) : Trim(result.errors);
  return answer;
}

}  // namespace gputriage::devices
