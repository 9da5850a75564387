#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/input_record.h"
#include "base/time_parser.h"
#include "base/time_zone.h"
#include "io/byte_source.h"

namespace gputriage::io {

// What the user said to settle what content cannot.
struct ReadOptions {
  bool strict = false;
  std::vector<std::string> columns;  // names for a table without a header, or OLD=NEW entries that rename
  std::optional<double> interval_s;
  std::optional<int> gpus_per_host;  // rows in one round of a log that does not name its GPUs
  std::optional<TimeZone> zone;      // unset: UTC is assumed, and that is said
  DateOrder date_order = DateOrder::kUnknown;
  TimeWindow window;
};

// One file being read: how to open it, and the account of what was used and skipped. Not thread-safe.
class Input {
 public:
  // `name` is shown to the user; `path` is opened. They differ for standard input, which is kept in a temporary file.
  Input(std::string name, std::string path, ReadOptions options = {});

  const std::string& Name() const { return record_.path; }
  const std::string& Path() const { return path_; }
  const ReadOptions& Options() const { return options_; }

  // May be called again to read from the start.
  std::unique_ptr<ByteSource> OpenText() const { return io::OpenText(path_); }
  // The first kProbeBytes of the text.
  std::string Head() const;

  void CountRecords(std::uint64_t count = 1) { record_.records += count; }
  // Counts a damaged row, or throws under --strict. `reason` is a short fixed phrase: "wrong number of cells".
  void Skip(std::string_view reason, std::uint64_t line, std::string_view text);
  // Throws InputError: "NAME:LINE: PROBLEM: "TEXT". REMEDY". A line of 0 and empty text are left out.
  [[noreturn]] void Fail(std::uint64_t line, std::string_view problem, std::string_view text,
                         std::string_view remedy) const;

  // Whole sentences without the file's name, so that equal ones from many files can be shown once.
  void Assume(std::string sentence) { assumptions_.insert(std::move(sentence)); }
  void Warn(std::string sentence) { warnings_.insert(std::move(sentence)); }
  // For a file with times that carry no zone.
  void NoteLocalTimes() {
    record_.assumed_utc = !options_.zone;
    if (record_.assumed_utc) Assume("Times without a zone are taken as UTC (--timezone).");
  }

  const InputRecord& Record() const { return record_; }
  const std::set<std::string>& Assumptions() const { return assumptions_; }
  const std::set<std::string>& Warnings() const { return warnings_; }
  // "line 12: "text"" for the first skipped row, or empty.
  const std::string& FirstSkipped() const { return first_skipped_; }

 private:
  std::string path_;
  ReadOptions options_;
  InputRecord record_;
  std::set<std::string> assumptions_;
  std::set<std::string> warnings_;
  std::string first_skipped_;
};

// How much of a file's text a format's detector is shown. The last line may be cut short.
inline constexpr std::size_t kProbeBytes = std::size_t{64} << 10;

}  // namespace gputriage::io
