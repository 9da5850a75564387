#include "live/control/learnt_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "energy/serving/profile_file.h"
#include "io/number.h"
#include "io/output_file.h"

namespace gputriage::live {
namespace {

constexpr std::string_view kLessonsHeader = "gputriage control learnt 1";
// After a longer gap the traffic may be at another level, and too few replicas would be asked for.
constexpr double kOldestDemandS = kSecondsPerHour;

std::string LessonsPath(const ControlConfig& config) { return config.actuators.state_dir + "/learnt"; }

// What the lessons depend on. The profile's values count, and not only its name.
std::string LessonsSubject(const PoolConfig& pool) {
  std::uint64_t fnv = 0xcbf29ce484222325;
  const std::string text = serving::ProfileFileText(pool.profile, {});
  for (const std::string_view line : Split(text, '\n')) {
    for (const char c : Trim(line.substr(0, line.find('#'))))
      fnv = (fnv ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  }
  return fmt::format("{:016x} {} {} {}", fnv, pool.gpus_per_replica, pool.targets.ttft_p99_s, pool.targets.tpot_p99_s);
}

struct SavedPool {
  std::string subject;
  double saved_at_s = 0;
  PoolLessons lessons;
};

bool ParseLesson(const std::vector<std::string_view>& fields, Lessons& lessons) {
  std::vector<double>& values = lessons[std::string(fields[1])];
  for (std::size_t i = 2; i < fields.size(); ++i) {
    const char* end = fields[i].data() + fields[i].size();
    const auto [stop, error] = std::from_chars(fields[i].data(), end, values.emplace_back());
    if (error != std::errc() || stop != end) return false;
  }
  return true;
}

// By the pool's name. Nothing for a file that is damaged, cut short or of another version.
std::optional<std::map<std::string, SavedPool>> ParseLessons(std::istream& file) {
  std::map<std::string, SavedPool> pools;
  SavedPool* pool = nullptr;
  std::string line;
  if (!std::getline(file, line) || line != kLessonsHeader) return std::nullopt;
  while (std::getline(file, line)) {
    if (line == "end") return pools;
    const std::vector<std::string_view> fields = Split(line, '\t');
    if (fields.size() == 4 && fields[0] == "pool") {
      pool = &pools[std::string(fields[1])];
      *pool = {std::string(fields[2]), io::ParseNumber(fields[3]).value_or(0)};
    } else if (pool == nullptr || fields.size() < 2 || (fields[0] != "local" && fields[0] != "replicas") ||
               !ParseLesson(fields, fields[0] == "local" ? pool->lessons.local : pool->lessons.replicas)) {
      break;
    }
  }
  return std::nullopt;
}

void AppendLessons(std::string_view layer, const Lessons& lessons, std::string& text) {
  for (const auto& [name, values] : lessons) {
    text += fmt::format("{}\t{}", layer, Printable(name));
    for (const double value : values) text += fmt::format("\t{}", value);
    text += '\n';
  }
}

}  // namespace

void SaveLessons(const ControlConfig& config, const std::vector<PoolLessons>& pools, TimeNs now) {
  std::string text = fmt::format("{}\n", kLessonsHeader);
  for (std::size_t i = 0; i < pools.size(); ++i) {
    const PoolConfig& pool = config.pools[i];
    text += fmt::format("pool\t{}\t{}\t{}\n", Printable(pool.name), LessonsSubject(pool), now / kNsPerSecond);
    AppendLessons("local", pools[i].local, text);
    AppendLessons("replicas", pools[i].replicas, text);
  }
  io::WriteWholeFile(LessonsPath(config), text + "end\n");
}

ResumedLessons LoadLessons(const ControlConfig& config, TimeNs now) {
  ResumedLessons resumed{std::vector<PoolLessons>(config.pools.size())};
  const std::string path = LessonsPath(config);
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return resumed;
  std::ifstream file(path);
  const auto saved = ParseLessons(file);
  if (!saved) {
    std::filesystem::rename(path, path + ".unread", error);
    resumed.notes.push_back(fmt::format("{} is damaged or of another version, so learning starts afresh.{}",
                                        Printable(path), error ? "" : " It is kept as learnt.unread."));
    return resumed;
  }
  for (std::size_t i = 0; i < config.pools.size(); ++i) {
    const std::string name = Quoted(config.pools[i].name);
    const auto found = saved->find(Printable(config.pools[i].name));
    if (found == saved->end()) continue;
    const SavedPool& pool = found->second;
    if (pool.subject != LessonsSubject(config.pools[i])) {
      resumed.notes.push_back(fmt::format("Pool {} learns afresh: its profile, size or targets have changed.", name));
      continue;
    }
    resumed.pools[i] = pool.lessons;
    const bool old = std::abs(ToSeconds(now) - pool.saved_at_s) > kOldestDemandS;
    if (old) resumed.pools[i].replicas.clear();
    resumed.notes.push_back(fmt::format("Pool {} resumes from what was learnt{}.", name,
                                        old ? ", except for its demand, which is over an hour old" : ""));
  }
  return resumed;
}

}  // namespace gputriage::live
