#include "cli/shard_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/text.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "ingest/prometheus_input.h"
#include "ingest/shard_merge.h"
#include "ingest/telemetry_loader.h"
#include "io/environment.h"

namespace gputriage::cli {
namespace {

ingest::ShardId ParseShardId(std::string_view text) {
  const auto whole_number = [](std::string_view digits) {
    std::uint32_t number = 0;
    const char* end = digits.data() + digits.size();
    return std::from_chars(digits.data(), end, number).ptr == end ? number : 0;
  };
  const std::size_t slash = text.find('/');
  const ingest::ShardId id{whole_number(text.substr(0, slash)), whole_number(text.substr(slash + 1))};
  if (slash == std::string_view::npos || id.number < 1 || id.number > id.count)
    throw UsageError(fmt::format("--shard needs I/N with I from 1 to N, such as 3/16, not {}.", Quoted(text)));
  return id;
}

void RequireShardableFlags(const Arguments& arguments) {
  if (arguments.Text("--out").value_or("-") == "-") throw UsageError("--shard needs --out FILE.");
  for (const std::string flag :
       {"--json", "--csv", "--html", "--fail-on", "--save-model", "--factors", "--job", "--gpu", "--history"}) {
    if (arguments.Has(flag)) throw UsageError(flag + " belongs to the command that merges the shards, not to --shard.");
  }
  for (const std::string flag : {"--runs", "--label-pattern"}) {
    if (arguments.Has(flag)) throw UsageError("--shard divides the files of one run, and cannot go with " + flag + ".");
  }
  for (const std::string flag : {"--since", "--until"}) {
    const std::string text = arguments.Text(flag).value_or("");
    if (text == "now" || ParseDuration(text))
      throw UsageError(flag + " needs a date with --shard: an age would be another moment for each shard.");
  }
}

void RequireFixedWindow(const ingest::InputFile& server) {
  const std::optional<TimeNs> until = server.options.window.until;
  if (!until || *until > io::WallTime())
    throw UsageError("--shard with --prometheus needs an --until that has passed, so that every shard reads the same.");
}

// Of everything that decides what the digests hold.
std::uint64_t HashArchive(const Arguments& arguments, const std::vector<ingest::InputFile>& files) {
  std::string description;
  const FlagGroup reading = TelemetryInputFlags();
  for (const Flag& flag : reading.flags) {
    if (flag.name != "--threads" && arguments.Has(flag.name))
      description += fmt::format("{} {}\n", flag.name, Join(arguments.Texts(flag.name), "\n"));
  }
  for (const ingest::InputFile& file : files) {
    if (ingest::IsServer(file)) {
      const ingest::PrometheusSource& server = ingest::ServerOf(file);
      description += fmt::format("{} {} {} {}\n", file.name, Join(server.matchers, ","), server.step_ns,
                                 arguments.Text("--prometheus-tenant").value_or(""));
      continue;
    }
    std::error_code ignored;
    description += fmt::format("{} {} {}\n", file.name, file.host, std::filesystem::file_size(file.path, ignored));
  }
  return ingest::StableHash(description);
}

}  // namespace

FlagGroup ShardFlags() {
  return {"Archives too large for one machine (give the shards as paths to merge them)",
          {{"--shard", takes::Text("I/N"), "Only digest the telemetry of share I of N of the hosts."},
           {"--out", takes::OutputFile(Product::kShard), "Where --shard writes."}}};
}

bool WroteShard(const Arguments& arguments, const std::vector<ingest::InputKind>& kinds) {
  const auto share = arguments.Text("--shard");
  if (!share) {
    if (arguments.Has("--out")) throw UsageError("--out goes with --shard. To keep a result, use --html or > FILE.");
    return false;
  }
  const ingest::ShardId id = ParseShardId(*share);
  RequireShardableFlags(arguments);
  const std::size_t sources = arguments.operands.size() + (arguments.Has("--prometheus") ? 1 : 0);
  if (sources == 0 || (kinds.size() == 1 && sources > 1))
    throw UsageError("each path is a run, and --shard divides one run. Give one folder, file or server.");
  Provenance found;
  auto files = OfKind(FindInputs(arguments, kinds, found), ingest::InputKind::kTelemetry);
  std::erase_if(files, ingest::IsShard);
  if (files.empty())
    throw InputError("--shard divides telemetry, and there is none in " + ListSome(arguments.operands) + ".");

  const auto server = std::ranges::find_if(files, ingest::IsServer);
  if (server != files.end()) {
    RequireFixedWindow(*server);
    ingest::ReadOnlyShard(*server, id);
  }
  ingest::Shard shard = ingest::LoadShard(files, id, found);
  if (server != files.end()) shard.silences = ingest::SilencesOf(*server);
  shard.archive = HashArchive(arguments, files);
  shard.run_name = arguments.operands.empty() ? files[0].name : arguments.operands[0];
  shard.window = files[0].options.window;
  for (const ingest::InputFile& file : files) {
    shard.absolute_paths.push_back(AbsolutePath(file));
  }
  const std::string path = arguments.Text("--out").value_or("");
  WriteShard(shard, path);
  Print(fmt::format("Wrote shard {}/{} with {} to {}\n", id.number, id.count, Count(shard.hosts.size(), "host"),
                    Printable(path)));
  return true;
}

}  // namespace gputriage::cli
