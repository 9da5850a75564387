#include "collect/session.h"

#include <fmt/core.h>

#include <random>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "collect/sifting.h"
#include "io/environment.h"
#include "io/number.h"
#include "io/subprocess.h"

namespace gputriage::collect {
namespace {

using sources::bundle::Outcome;

constexpr std::size_t kComplaintBytes = 4096;

std::string LastLine(std::string_view text) {
  constexpr std::size_t kShownBytes = 200;
  text = Trim(text);
  text = Trim(text.substr(text.rfind('\n') + 1)).substr(0, kShownBytes);
  return Printable(text.substr(0, text.find_last_not_of('.') + 1));
}

// It becomes a file's name, and comes from another machine.
bool IsPartName(std::string_view name) {
  return IsLetter(name.front()) && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz.-") == std::string_view::npos;
}

// Cuts the script's output into parts as it comes. Whatever a login prints before the first is passed over.
class Transcript {
 public:
  Transcript(std::string host, const std::string& mark) : host_(std::move(host)), mark_("\n" + mark + " ") {}

  void Take(std::string_view bytes) {
    pending_ += bytes;
    for (std::size_t at = 0; (at = pending_.find(mark_)) != std::string::npos;) {
      const std::size_t end = pending_.find('\n', at + 1);
      if (end == std::string::npos) return;
      Keep(std::string_view(pending_).substr(0, at));
      Obey(SplitWords(std::string_view(pending_).substr(at + mark_.size(), end - at - mark_.size())));
      pending_.erase(0, end + 1);
    }
    const std::size_t safe = pending_.size() - std::min(pending_.size(), mark_.size());
    Keep(std::string_view(pending_).substr(0, safe));
    pending_.erase(0, safe);
  }

  bool IsDone() const { return is_done_; }
  std::vector<Part> Release() && { return std::move(parts_); }

 private:
  void Keep(std::string_view bytes) {
    if (!output_) return;
    if (!in_errors_) output_->Append(bytes);
    std::string& text = in_errors_ ? errors_ : head_;
    text += bytes.substr(0, kComplaintBytes - text.size());
  }

  void Obey(const std::vector<std::string_view>& words) {
    if (words.size() == 5 && words[0] == "begin" && IsPartName(words[1])) {
      item_ = {.host = host_,
               .part = std::string(words[1]),
               .tool = Printable(words[2]),
               .outcome = sources::bundle::OutcomeNamed(words[3]).value_or(Outcome::kFailed),
               .time = io::WallTime()};
      if (item_.outcome == Outcome::kHung) item_.waited_s = io::ParseNumber(words[4]).value_or(1);
      output_ = std::make_unique<io::TemporaryFile>();
      in_errors_ = false;
      head_.clear();
      errors_.clear();
    } else if (words.size() == 1) {
      in_errors_ = true;
      is_done_ = words[0] == "done";
      if (words[0] == "end" && output_) EndPart();
    }
  }

  void EndPart() {
    Part part{std::move(item_), nullptr};
    auto& item = part.item;
    const bool is_driver = item.tool == "nvidia-smi";  // which complains on standard output
    if (item.outcome == Outcome::kFailed) item.detail = LastLine(is_driver && errors_.empty() ? head_ : errors_);
    // A failing driver's answer is itself evidence, and so is the start of a log.
    const bool tells =
        item.part == sources::bundle::kKernelLogPart || (item.part == "gpus.xml" && item.outcome == Outcome::kFailed);
    if (tells && is_driver) output_->Append("\n" + errors_);
    try {
      if (item.outcome == Outcome::kCollected || tells) part.content = Sift(item.part, *output_);
    } catch (const InputError& error) {
      item.outcome = Outcome::kFailed;
      item.detail = error.what();
    }
    if (item.outcome == Outcome::kCollected && !part.content) {
      const bool needs_output = item.part == "gpus.xml" || item.part == "sample.csv";
      item.outcome = needs_output ? Outcome::kFailed : Outcome::kEmpty;
      if (needs_output) item.detail = "it printed nothing";
    }
    if (part.content) item.file = host_.empty() ? item.part : fmt::format("nodes/{}/{}", host_, item.part);
    output_.reset();
    parts_.push_back(std::move(part));
  }

  std::string host_;
  std::string mark_;
  std::string pending_;
  sources::bundle::Item item_;
  std::unique_ptr<io::TemporaryFile> output_;  // null between parts
  std::string head_;
  std::string errors_;
  bool in_errors_ = false;
  bool is_done_ = false;
  std::vector<Part> parts_;
};

// A node gets no agent, display or tunnel. A new master connection would outlive us and hold our pipes open.
std::vector<std::string> ShellOn(const Visit& visit, int limit_s) {
  if (!visit.is_remote) return {"/bin/sh", "-s"};
  return {"ssh",
          "-Tax",
          "-oBatchMode=yes",
          "-oClearAllForwardings=yes",
          "-oControlMaster=no",
          fmt::format("-oConnectTimeout={}", std::min(limit_s, 20)),
          "-oServerAliveInterval=15",
          "--",
          visit.host,
          "sh -s"};
}

}  // namespace

std::vector<Part> RunSession(const Visit& visit, TimeNs since, int limit_s) {
  std::random_device random;
  const std::string mark = fmt::format("gputriage-{:08x}{:08x}", random(), random());
  io::TemporaryFile script;
  script.Append(Script(visit.subject, mark, since, limit_s));
  const io::ProcessRequest request{
      .arguments = ShellOn(visit, limit_s), .input_path = script.Path(), .timeout_s = LongestRunS(limit_s)};
  Transcript transcript(visit.host, mark);
  const io::ProcessResult result = io::RunProcess(request, [&](std::string_view bytes) { transcript.Take(bytes); });
  const bool is_done = transcript.IsDone();
  std::vector<Part> parts = std::move(transcript).Release();
  if (is_done) return parts;

  constexpr int kSshFailed = 255;
  sources::bundle::Item rest{.host = visit.host,
                             .part = visit.host.empty() ? "the schedulers' records"
                                     : parts.empty()    ? ""
                                                        : "the rest",
                             .tool = visit.is_remote ? "ssh" : "sh",
                             .outcome = Outcome::kFailed,
                             .detail = LastLine(result.errors),
                             .time = io::WallTime()};
  if (!result.started) {
    rest.outcome = Outcome::kMissing;
  } else if (result.timed_out) {
    rest.outcome = Outcome::kHung;
    rest.waited_s = LongestRunS(limit_s);
  } else if (visit.is_remote && result.status == kSshFailed) {
    rest.outcome = Outcome::kUnreachable;
  }
  parts.push_back({std::move(rest), nullptr});
  return parts;
}

}  // namespace gputriage::collect
