#include "cli/overwriting.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "cli/products.h"
#include "io/output_file.h"

namespace gputriage::cli {
namespace {

namespace fs = std::filesystem;

void RefuseSharedPaths(const Arguments& arguments) {
  std::map<fs::path, std::string> writers;
  for (const std::string& flag : arguments.output_flags) {
    const std::string written = arguments.Text(flag).value_or("");
    std::error_code error;
    const fs::path path = fs::weakly_canonical(fs::absolute(written, error), error);
    if (error || written == "-" || fs::is_other(path, error)) continue;
    if (const auto [first, is_new] = writers.try_emplace(path, flag); !is_new)
      throw UsageError(fmt::format("{} and {} both write {}. Give each its own name.", first->second, flag, written));
  }
}

// Tables and shards are also inputs, so the content of `--out *.csv` may pass for an earlier output. The shell leaves
// one trace: the next word is a file like it.
void RefuseFirstOfGlob(const Flag& flag, const std::vector<std::string>& words) {
  const Product product = *flag.value.product;
  const auto word = std::ranges::find(words, flag.name);
  if ((product != Product::kTidyTable && product != Product::kShard) || words.end() - word < 3) return;
  const std::string& written = word[1];
  const std::string& next = word[2];
  std::error_code absent;
  if (!io::WouldReplaceContent(written) || !fs::is_regular_file(next, absent)) return;
  if (fs::path(written).extension() != fs::path(next).extension() && !Holds(next, product)) return;
  throw UsageError(
      fmt::format("{0} {1} is followed by {2}, so it may be the first of a list of inputs, and inputs are never "
                  "changed. Give {0} a new name; to replace the file, write {0}={3}",
                  flag.name, written, next, ShellQuote(written)));
}

}  // namespace

void RefuseHarmfulOutputs(const Command& command, const Arguments& arguments, const std::vector<std::string>& words) {
  if (!command.RunsOperands()) {
    for (const std::string& path : arguments.operands) RefuseToOverwrite(path, arguments);
  }
  const std::vector<Flag> flags = command.Flags();
  for (const Flag& flag : flags) {
    if (flag.value.kind != FlagValue::Kind::kInputPath) continue;
    for (const std::string& path : arguments.Texts(flag.name)) RefuseToOverwrite(path, arguments);
  }
  RefuseSharedPaths(arguments);
  for (const Flag& flag : flags) {
    const auto written = arguments.Text(flag.name);
    if (!written || !flag.value.product) continue;
    RefuseOtherContent(flag.name, *written, *flag.value.product);
    RefuseFirstOfGlob(flag, words);
  }
}

void RefuseToOverwrite(const std::string& input_path, const Arguments& arguments) {
  const std::string read = input_path == "-" ? "/dev/stdin" : input_path;
  for (const std::string& flag : arguments.output_flags) {
    const std::string written = arguments.Text(flag).value_or("");
    std::error_code absent;
    if (written == "-" || !fs::is_regular_file(written, absent) || !fs::equivalent(written, read, absent)) continue;
    throw UsageError(
        fmt::format("{} {} is an input, and inputs are never changed. Write to another file.", flag, written));
  }
}

void RefuseOtherContent(const std::string& flag, const std::string& path, Product product) {
  if (!io::WouldReplaceContent(path) || Holds(path, product)) return;
  throw UsageError(
      fmt::format("{0} {1} would replace a file that is not an earlier {2}, and such files are never changed. Put a "
                  "new name after {0}, or remove the file first.",
                  flag, path, Name(product)));
}

}  // namespace gputriage::cli
