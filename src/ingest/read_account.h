#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// Gathers what reading many files found, so that a note which a thousand files share is shown once.
class ReadAccount {
 public:
  using Notes = std::map<std::string, std::vector<std::string>>;  // subjects by sentence
  struct Contents {
    std::vector<InputRecord> records;
    std::vector<std::string> file_warnings;
    Notes warnings;
    Notes assumptions;
    std::vector<std::string> empty_stretches;  // of a server's window; a shard stores its silences instead
  };

  // For an account that is stored in a shard and taken up again.
  Contents Release() &&;
  void Append(const Contents& contents);

  // Calls read(i, input) for the files in parallel, and returns for each whether it succeeded. An InputError is passed
  // on for a file that was named, or under --strict; any other such file is left out.
  std::vector<bool> ReadAll(std::span<const InputFile> files, const std::function<void(std::size_t, io::Input&)>& read);

  // The same for a reader that returns a record: gives the records of the files that could be read, in order.
  template <typename Read>
  auto ReadEach(std::span<const InputFile> files, Read read) {
    std::vector<std::optional<std::invoke_result_t<Read, io::Input&>>> results(files.size());
    ReadAll(files, [&](std::size_t i, io::Input& input) { results[i] = read(input); });
    std::vector<std::invoke_result_t<Read, io::Input&>> records;
    for (auto& result : results) {
      if (result) records.push_back(std::move(*result));
    }
    return records;
  }

  void LeaveOut(const InputFile& file, const std::string& problem, bool warn);
  void Assume(const std::string& sentence, const std::string& subject) { assumptions_[sentence].push_back(subject); }
  void Warn(const std::string& sentence, const std::string& subject) { warnings_[sentence].push_back(subject); }

  [[noreturn]] void FailNothingUsable(std::string_view wanted, const std::vector<std::string>& operands) const;
  void WriteTo(Provenance& provenance) &&;

 private:
  void Add(const InputFile& file, const io::Input& input);

  std::vector<InputRecord> records_;
  std::vector<std::string> file_warnings_;
  Notes warnings_;
  Notes assumptions_;
  std::vector<std::string> empty_stretches_;
};

// Throws the right InputError when a file gave no record.
void RequireRecords(const io::Input& input);

}  // namespace gputriage::ingest
