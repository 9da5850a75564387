// The targets that run a whole command on files. The input's length chooses among the commands and flags, so that most
// mutations keep the choice.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "fuzz/targets.h"
#include "ingest/input_files.h"
#include "ingest/measurement_loader.h"
#include "ingest/run_list.h"
#include "ingest/shard_plan.h"
#include "ingest/workload_loader.h"
#include "io/descriptor.h"
#include "support/scratch_dir.h"

namespace gputriage::fuzz {
namespace {

using ingest::InputKind;
using Flags = std::vector<std::pair<std::string, std::string>>;

class CapturedOutput {
 public:
  CapturedOutput() { dup2(file_.Get(), STDOUT_FILENO); }
  ~CapturedOutput() { dup2(original_.Get(), STDOUT_FILENO); }
  CapturedOutput(const CapturedOutput&) = delete;
  CapturedOutput& operator=(const CapturedOutput&) = delete;

  std::string Text() const {
    std::string text(lseek(file_.Get(), 0, SEEK_END), '\0');
    Require(pread(file_.Get(), text.data(), text.size(), 0) == std::ssize(text), "the output can be read back");
    return text;
  }

 private:
  io::Descriptor original_{dup(STDOUT_FILENO)};
  io::Descriptor file_{memfd_create("output", MFD_CLOEXEC)};
};

void RequireNoWord(const std::string& output, const char* word, std::string_view input) {
  const auto in_word = [&](std::size_t at) {
    return at < output.size() && (IsLetter(output[at]) || output[at] == '_');
  };
  for (std::size_t at = output.find(word); at != output.npos; at = output.find(word, at + 1)) {
    if (in_word(at - 1) || in_word(at + std::strlen(word))) continue;
    std::string plain = ToLower(input);
    std::erase(plain, '\0');
    Require(Contains(plain, word), "figures are finite: " + output.substr(at - std::min<std::size_t>(at, 200), 400));
    return;
  }
}

// Takes one digit after another from a number.
class Choices {
 public:
  explicit Choices(std::size_t number) : number_(number) {}
  std::size_t Below(std::size_t count) { return std::exchange(number_, number_ / count) % count; }
  std::string Of(const std::vector<std::string>& words) { return words[Below(words.size())]; }

 private:
  std::size_t number_;
};

// A range such as n[1-999999] is sound, and slow in proportion. The target host-list covers it.
bool NamesManyHosts(std::string_view text) {
  for (std::size_t open = text.find('['); open != text.npos; open = text.find('[', open + 1)) {
    const std::string_view ranges = text.substr(open, text.find_first_not_of("0123456789,- ", open + 1) - open);
    for (const std::string_view range : Split(ranges, ',')) {
      const std::size_t digits = Contains(range, "-") ? range.size() - range.find('-') - 1 : 0;
      if (digits >= 4 && digits <= 7) return true;
    }
  }
  return false;
}

void ShardAndMerge(const std::vector<std::string>& paths, std::string_view bytes) {
  const std::string shard = WriteScratch("shard", "");
  RunCommand("diagnose", paths, {{"--shard", "1/1"}, {"--out", shard}}, bytes);
  try {
    RunCommand("summary", {shard}, {}, bytes);
  } catch (const InputError& error) {
    Require(!Contains(error.what(), "Write it again"), "a shard that was written can be read");
  }
}

void RunOnFiles(const ingest::KnownFormat& format, std::string_view bytes) {
  if (NamesManyHosts(bytes)) return;
  std::vector<std::string> paths;
  const bool is_output = format.name == ingest::kJobOutputFormat;
  const std::string stem = format.kind == InputKind::kTrace ? "files/rank"
                           : is_output                      ? "files/slurm-7.out."
                                                            : "files/gpu07.log.";
  for (const std::string_view part : SplitParts(bytes))
    paths.push_back(WriteScratch(stem + std::to_string(paths.size()), part));
  Choices choices(bytes.size());
  Flags flags;
  // A stated format gives its reader what detection would have kept away.
  const bool stated = choices.Below(2) == 1 && paths.size() == 1;
  if (stated) flags.emplace_back("--input-format", format.name);

  std::string command;
  if (format.kind == InputKind::kTelemetry) {
    command = choices.Of({"summary", "diagnose", "thermal", "diagnose", "convert"});
    if (command == "convert" && format.name == "shard") command = "summary";
    if (command == "convert" && choices.Below(2) == 0 && !stated) return ShardAndMerge(paths, bytes);
  } else if (format.kind == InputKind::kTrace) {
    command = choices.Of({"stragglers", "stragglers", "diagnose"});
  } else if (format.kind == InputKind::kFaults) {
    command = is_output ? "diagnose" : choices.Of({"faults", "faults", "diagnose"});
  } else if (format.kind == InputKind::kServing && choices.Below(11) == 0) {
    command = "calibrate";
  } else {  // fitting and simulating take too long to do for every input
    Provenance provenance;
    const auto files = ingest::FindInputs(paths, {format.kind, InputKind::kTelemetry},
                                          {.format = std::string(stated ? format.name : "")}, provenance);
    if (format.kind == InputKind::kServing) return static_cast<void>(ingest::LoadMeasurements(files, {4}, provenance));
    return static_cast<void>(ingest::LoadWorkload(ingest::OfKind(files, format.kind), provenance));
  }
  const std::size_t output = choices.Below(7);
  if (command != "convert" && output == 0) flags.emplace_back("--html", "/dev/null");
  if (command != "convert" && output == 1) flags.emplace_back("--json", "");
  if (command != "calibrate" && command != "stragglers" && output == 2) flags.emplace_back("--timezone", "Europe/Oslo");
  RunCommand(command, paths, flags, bytes);
}

// Mends the hash of each block, which would otherwise turn away nearly every mutation.
std::string WithRightHashes(std::string shard) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  for (std::size_t at = shard.find('\n') + 1 + sizeof(std::uint32_t); at + 2 * kWord <= shard.size();) {
    std::uint64_t size = 0;
    std::memcpy(&size, &shard[at], kWord);
    if (size > shard.size() - at - 2 * kWord) break;
    const std::uint64_t hash = ingest::StableHash(std::string_view(shard).substr(at + kWord, size));
    std::memcpy(&shard[at + kWord + size], &hash, kWord);
    at += size + 2 * kWord;
  }
  return shard;
}

void RunTable(std::string_view bytes) {
  const std::string path = WriteScratch("runs.csv", bytes);
  Provenance provenance;
  // A made-up path could lead anywhere on this machine.
  for (const ingest::ListedRun& run :
       ingest::ReadRunList(path, false, {"mean_node_power_w", "mean_spread_c"}, provenance)) {
    if (!run.path.empty()) return;
  }
  if (Contains(bytes, "mean_spread_c"))
    return RunCommand("thermal", {}, {{"--runs", path}, {"--factors", "a,b"}}, bytes);
  RunCommand("compare", {}, {{"--runs", path}, {"--by", "cooling"}, {"--baseline", "air"}}, bytes);
}

void Spares(std::string_view bytes) {
  if (NamesManyHosts(bytes)) return;
  RunCommand("spares", {WriteScratch("events", bytes)},
             {{"--job-nodes", "2"}, {"--fleet-nodes", "8"}, {"--duration", "1d"}}, bytes);
}

// A history is too large to mutate whole, so the input damages a sound one: three bytes say where, and the fourth how.
void History(std::string_view bytes) {
  static const std::string log = WriteScratch(
      "history/gpu07.log",
      "2026-03-01T12:00:00+0000 gpu07 kernel: NVRM: Xid (PCI:0000:3b:00): 79, pid=7, GPU has fallen off the bus.\n");
  static const std::string readings =
      WriteScratch("history/gpu07.csv",
                   "timestamp, index, uuid, power.draw [W], temperature.gpu, utilization.gpu [%]\n"
                   "2026/03/01 11:00:00.000, 0, GPU-0a, 600 W, 70, 99 %\n"
                   "2026/03/01 11:00:10.000, 0, GPU-0a, 610 W, 71, 99 %\n");
  static const std::string sound = [] {
    const std::string path = WriteScratch("history/sound.db", "");
    RunCommand("diagnose", {log, readings}, {{"--history", path}}, "");
    return test::ReadFile(path);
  }();
  std::string damaged = sound;
  for (std::size_t at = 0; at + 4 <= bytes.size(); at += 4) {
    std::uint32_t place = 0;
    std::memcpy(&place, &bytes[at], 3);
    damaged[place % damaged.size()] = bytes[at + 3];
  }
  const std::string path = WriteScratch("history/damaged.db", damaged);
  RunCommand("usage", {}, {{"--history", path}}, bytes);
  RunCommand("diagnose", {log, readings}, {{"--history", path}}, bytes);
}

}  // namespace

void RunCommand(const std::string& name, const std::vector<std::string>& operands, const Flags& flags,
                std::string_view input) {
  static const std::vector<cli::Command> commands = cli::AllCommands();
  cli::Arguments arguments{.operands = operands};
  for (const auto& [flag, value] : flags) arguments.flags[flag] = {value};
  const CapturedOutput output;
  std::ranges::find(commands, name, &cli::Command::name)->run(arguments);
  const std::string text = output.Text();
  for (const char* word : {"nan", "inf"}) RequireNoWord(text, word, input);
}

std::vector<Target> CommandTargets() {
  std::vector<Target> targets = {{"run-table", RunTable}, {"spares", Spares}, {"history", History}};
  for (const ingest::KnownFormat& format : ingest::Formats()) {
    targets.push_back({std::string(format.name), [&format](std::string_view bytes) {
                         RunOnFiles(format, format.name == "shard" ? WithRightHashes(std::string(bytes)) : bytes);
                       }});
  }
  return targets;
}

}  // namespace gputriage::fuzz
