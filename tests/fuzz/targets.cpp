// The table, and the targets that call a parser directly.

#include "fuzz/targets.h"

#include <cmath>
#include <filesystem>
#include <stdexcept>

#include "base/error.h"
#include "base/text.h"
#include "base/time_parser.h"
#include "base/time_zone.h"
#include "devices/http_server.h"
#include "devices/prometheus_client.h"
#include "devices/url.h"
#include "diagnose/silences.h"
#include "energy/plant/hourly_files.h"
#include "energy/serving/profile_file.h"
#include "energy/simulation/study_config.h"
#include "io/json.h"
#include "io/json_array_reader.h"
#include "io/number.h"
#include "io/table.h"
#include "live/actuation/journal.h"
#include "live/control/control_config.h"
#include "live/control/learnt_file.h"
#include "live/serve/error_window.h"
#include "model/gpu_identity.h"
#include "sources/slurm/host_list.h"
#include "support/scratch_dir.h"
#include "thermal/model_file.h"

namespace gputriage::fuzz {
namespace {

constexpr TimeNs kNoon = 1'772'366'400 * kNsPerSecond;

void Bytes(std::string_view bytes) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 20;
  const std::string path = WriteScratch("bytes", bytes);
  const auto at_once = io::OpenText(path);
  const std::string whole = io::ReadUpTo(*at_once, kMostBytes);
  if (at_once->EndedEarly() || whole.size() == kMostBytes) return;
  const auto in_pieces = io::OpenText(path);
  const std::size_t piece_bytes = 1 + bytes.size() % 61 + whole.size() / 100;
  std::string joined;
  for (std::string piece; !(piece = io::ReadUpTo(*in_pieces, piece_bytes)).empty();) joined += piece;
  Require(joined == whole, "the size of the reads does not change the text");
}

void Table(std::string_view bytes) {
  for (io::RowScanner rows(bytes, {",;\t|"[bytes.size() % 4]}); rows.Next();)
    Require(!rows.Cells().empty(), "a row has cells");
  io::Input input("table", WriteScratch("table", bytes));
  const auto layout = io::DetectTable(io::ReadUpTo(*input.OpenText(), io::kProbeBytes),
                                      [](const auto& names) { return io::FindColumn(names, {"time"}).has_value(); });
  if (!layout) throw InputError("no header");
  io::ResolveDateOrder(input, *layout, 0);
  for (io::TableReader rows(input, *layout); rows.Next();) {
    for (std::size_t column = 0; column < layout->header.size(); ++column)
      Require(std::isfinite(rows.Number(column).value_or(0)), "a cell's number is finite");
  }
}

void Json(std::string_view bytes) {
  io::Input input("json", WriteScratch("json", bytes));
  io::JsonParser parser;
  io::JsonBatch batch;
  for (io::JsonArrayReader reader(input, {"data", "result"}, 1 + bytes.size() % 200); reader.NextDocument();) {
    while (reader.Next(batch)) {
      for (const std::string_view element : batch.elements) {
        Require(element.size() >= 2 && batch.LineOf(element) >= 1, "an element has brackets and a line");
        parser.Parse(element);
      }
    }
  }
}

void Time(std::string_view text) {
  static const TimeZone oslo = TimeZone::Named("Europe/Oslo");
  HasAmbiguousDate(text);
  NeedsDateOrder(text);
  ProvenDateOrder(text);
  ParseTime(text, DateOrder::kDayFirst);
  const auto time = ParseTime(text, DateOrder::kMonthFirst);
  if (text.starts_with('+') && text.size() < 8) TimeZone::Named(text).ToUtc(kNoon);
  if (!time) throw InputError("no time");
  const auto again = ParseTime(FormatIsoTime(time->ns));
  Require(!again || again->ns == time->ns, "a time reads back as it was written");
  TimeZone(oslo).ToUtc(time->ns, kNoon);
}

void Duration(std::string_view text) {
  const auto duration_s = ParseDuration(text);
  if (!duration_s) throw InputError("no duration");
  Require(*duration_s >= 0 && FromSeconds(*duration_s) >= 0, "a duration fits in nanoseconds");
  FormatDuration(*duration_s);
}

void Cell(std::string_view text) {
  for (const bool decimal_comma : {false, true}) {
    Require(std::isfinite(io::ParseNumber(text, decimal_comma).value_or(0)), "a number is finite");
    Require(std::isfinite(io::ParseQuantity(text, decimal_comma).value_or(io::Quantity{}).value), "so is a quantity");
  }
  io::ParseInteger(text);
  io::IsMissingCell(text);
  Require(Printable(Printable(text)) == Printable(text), "printable text stays as it is");
  Require(NormalizePci(NormalizePci(text)) == NormalizePci(text), "a normal PCI address stays as it is");
  NormalizeUuid(text);
  ShortHostName(text);
  Quoted(text);
  const std::string_view first = text.substr(0, text.size() / 2);
  const std::string_view second = text.substr(first.size());
  Require(!NaturalLess(first, second) || !NaturalLess(second, first), "the natural order is an order");
}

void HostList(std::string_view text) {
  std::vector<std::string> names;
  if (sources::ExpandHostList(text, names) != sources::HostListStatus::kExpanded) throw InputError("no host list");
  Require(names.size() <= sources::kMostNamesInHostList, "a host list is bounded");
}

// Only parses: no address that the fuzzer makes up is ever contacted.
void Address(std::string_view text) {
  devices::PromqlMatcher(text);
  if (!Contains(text, "://")) return static_cast<void>(devices::ParseListenAddress(text));
  const devices::Url url = devices::ParseUrl(text);
  Require(Printable(url.Origin() + url.path) == url.Origin() + url.path, "an address has no control characters");
  Require(devices::ParseUrl(url.Origin()).host == url.host, "an origin reads back as its host");
}

void FollowedKernelLog(std::string_view text) {
  live::ErrorWindow window("gpu07", kSecondsPerHour);
  sources::kernel::EntryParser parser;
  TimeNs now = kNoon;
  for (const std::string_view line : Split(text, '\n')) window.Add(parser.Parse(line), now += kNsPerSecond);
  window.Log(kNoon, now, {{.index = 0, .pci = "0000:3b:00"}});
}

void Journal(std::string_view bytes) {
  const std::string folder = std::filesystem::path(WriteScratch("state/journal", bytes)).parent_path();
  for (const live::JournalEntry& entry : live::LoadJournal(folder))
    Require(std::isfinite(entry.original) && !entry.ours.empty(), "an entry has its values");
}

void Profile(std::string_view bytes) {
  const serving::Profile profile = serving::LoadProfile(WriteScratch("profile.toml", bytes));
  for (const int gpus : profile.sizes)
    Require(std::isfinite(profile.IdlePowerW(gpus, profile.lowest_mhz)), "a profile gives a finite power");
  serving::LoadProfile(WriteScratch("profile.toml", serving::ProfileFileText(profile, {})));
}

void Silences(std::string_view bytes) {
  std::vector<Finding> findings = {{.kind = Kind::kGpuFault, .severity = Severity::kCritical, .host = "gpu07"}};
  diagnose::SilenceMemory memory;
  diagnose::ApplySilences(diagnose::ReadSilences(WriteScratch("silences.toml", bytes)), kNoon, memory, findings);
  Require(!findings[0].silence || !Trim(findings[0].silence->reason).empty(), "a silence has a reason");
}

void Lessons(std::string_view bytes) {
  live::ControlConfig config;
  config.pools.emplace_back().name = "llama";
  config.actuators.state_dir = std::filesystem::path(WriteScratch("state/learnt", bytes)).parent_path();
  live::LoadLessons(config, kNoon);
  if (!std::filesystem::exists(config.actuators.state_dir + "/learnt")) throw InputError("set aside as damaged");
}

Target Hourly(std::string name, void (*read)(const std::string&, TimeNs, plant::Site&)) {
  return {std::move(name), [read](std::string_view bytes) {
            plant::Site site;
            read(WriteScratch("hourly", bytes), kNoon, site);
          }};
}

std::vector<Target> ListTargets() {
  std::vector<Target> targets = {
      {"bytes", Bytes},
      {"table", Table},
      {"json", Json},
      {"time", Time},
      {"duration", Duration},
      {"cell", Cell},
      {"host-list", HostList},
      {"address", Address},
      {"followed-kernel-log", FollowedKernelLog},
      {"journal", Journal},
      {"silences", Silences},
      {"lessons", Lessons},
      {"profile", Profile},
      {"heat-model", [](std::string_view bytes) { thermal::LoadModelFile(WriteScratch("heat.toml", bytes)); }},
      {"site-config",
       [](std::string_view bytes) { simulation::ReadStudyConfig(WriteScratch("site.toml", bytes), {}); }},
      {"control-config", [](std::string_view bytes) { live::ReadControlConfig(WriteScratch("control.toml", bytes)); }},
      Hourly("weather", plant::ReadWeatherFile),
      Hourly("carbon", plant::ReadCarbonFile),
      Hourly("prices", plant::ReadPriceFile),
  };
  for (const auto& more : {CommandTargets(), ReplyTargets()}) targets.insert(targets.end(), more.begin(), more.end());
  return targets;
}

}  // namespace

const std::vector<Target>& Targets() {
  static const std::vector<Target> targets = ListTargets();
  return targets;
}

std::string Feed(const Target& target, std::string_view bytes) {
  try {
    target.run(bytes);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

std::vector<std::string_view> SplitParts(std::string_view bytes) {
  constexpr std::string_view kSeparator = "--next--\n";
  constexpr std::size_t kMostParts = 8;
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; parts.size() + 1 < kMostParts && (end = bytes.find(kSeparator)) != bytes.npos;) {
    parts.push_back(bytes.substr(0, end));
    bytes.remove_prefix(end + kSeparator.size());
  }
  parts.push_back(bytes);
  return parts;
}

std::string WriteScratch(const std::string& name, std::string_view bytes) {
  static const test::ScratchDir folder;
  std::filesystem::remove(folder.Path(name));  // truncating makes some file systems wait for the disk
  return folder.Write(name, bytes);
}

void Require(bool holds, const std::string& rule) {
  if (!holds) throw std::logic_error("broken rule: " + rule);
}

}  // namespace gputriage::fuzz
