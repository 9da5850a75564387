#include "ingest/read_account.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "ingest/prometheus_input.h"
#include "ingest/unexamined.h"
#include "io/cut_compression.h"

namespace gputriage::ingest {
namespace {

constexpr std::size_t kNotesShown = 12;

std::string Reasons(const InputRecord& record) {
  std::vector<std::string> reasons;
  for (const auto& [reason, count] : record.skipped_by_reason) reasons.push_back(fmt::format("{}: {}", reason, count));
  return Join(reasons, ", ");
}

void AppendSome(std::vector<std::string> notes, std::vector<std::string>& to) {
  if (notes.size() > kNotesShown + 1) {
    const std::size_t hidden = notes.size() - kNotesShown;
    notes.resize(kNotesShown);
    notes.push_back(fmt::format("There are {} more notes like these; --json lists every file under inputs.", hidden));
  }
  for (std::string& note : notes) {
    if (std::find(to.begin(), to.end(), note) == to.end()) to.push_back(std::move(note));
  }
}

// The notes that cover the most files come first.
std::vector<std::string> Sentences(const std::map<std::string, std::vector<std::string>>& notes) {
  std::multimap<std::size_t, std::string, std::greater<>> by_count;
  for (const auto& [sentence, subjects] : notes)
    by_count.emplace(
        subjects.size(),
        (subjects.size() == 1 && subjects[0] == "-" ? "Standard input" : ListSome(subjects, 1)) + ": " + sentence);
  std::vector<std::string> sentences;
  for (auto& [count, sentence] : by_count) sentences.push_back(std::move(sentence));
  return sentences;
}

}  // namespace

std::vector<bool> ReadAccount::ReadAll(std::span<const InputFile> files,
                                       const std::function<void(std::size_t, io::Input&)>& read) {
  std::vector<io::Input> inputs;
  for (const InputFile& file : files) inputs.push_back(file.Open());
  std::vector<std::string> problems(files.size());
  ParallelFor(files.size(), [&](std::size_t i) {
    try {
      read(i, inputs[i]);
    } catch (const InputError& error) {
      if (files[i].named || files[i].options.strict) throw;
      problems[i] = error.what();
    }
  });
  std::vector<bool> succeeded;
  for (std::size_t i = 0; i < files.size(); ++i) {
    succeeded.push_back(problems[i].empty());
    problems[i].empty() ? Add(files[i], inputs[i]) : LeaveOut(files[i], problems[i], true);
  }
  return succeeded;
}

void ReadAccount::Add(const InputFile& file, const io::Input& input) {
  InputRecord& record = records_.emplace_back(input.Record());
  record.format = file.format->name;
  for (const std::string& sentence : input.Assumptions()) Assume(sentence, file.name);
  for (const std::string& sentence : input.Warnings()) Warn(sentence, file.name);
  std::ranges::copy(EmptyStretches(file), std::back_inserter(empty_stretches_));
  if (record.skipped > 0) {
    file_warnings_.push_back(fmt::format("{}: skipped {} ({}), first at {}.", file.name,
                                         Count(record.skipped, "damaged row"), Reasons(record), input.FirstSkipped()));
  }
  if (input.Warnings().contains(std::string(io::kCutCompressionWarning))) {
    ++record.skipped;  // how many rows were lost is unknown
    ++record.skipped_by_reason[std::string(kCompressedDataCut)];
  }
}

ReadAccount::Contents ReadAccount::Release() && {
  return {std::move(records_), std::move(file_warnings_), std::move(warnings_), std::move(assumptions_),
          std::move(empty_stretches_)};
}

void ReadAccount::Append(const Contents& contents) {
  const auto append = [](auto& to, const auto& items) { to.insert(to.end(), items.begin(), items.end()); };
  append(records_, contents.records);
  append(file_warnings_, contents.file_warnings);
  append(empty_stretches_, contents.empty_stretches);
  for (const auto& [sentence, subjects] : contents.warnings) append(warnings_[sentence], subjects);
  for (const auto& [sentence, subjects] : contents.assumptions) append(assumptions_[sentence], subjects);
}

void ReadAccount::LeaveOut(const InputFile& file, const std::string& problem, bool warn) {
  records_.push_back(
      {.path = file.name, .format = std::string(file.format != nullptr ? file.format->name : ""), .left_out = problem});
  if (warn) file_warnings_.push_back("Skipped " + problem);
}

void ReadAccount::FailNothingUsable(std::string_view wanted, const std::vector<std::string>& operands) const {
  std::string message = fmt::format("no usable {} in {}.", wanted, ListSome(operands));
  constexpr std::size_t kProblemsShown = 3;
  for (std::size_t i = 0; i < std::min(records_.size(), kProblemsShown); ++i) {
    if (!records_[i].left_out.empty()) message += "\n" + records_[i].left_out;
  }
  throw InputError(message);
}

void ReadAccount::WriteTo(Provenance& provenance) && {
  std::ranges::move(records_, std::back_inserter(provenance.inputs));
  NoteUnexamined(std::span(provenance.inputs).last(records_.size()), provenance);
  std::ranges::move(empty_stretches_, std::back_inserter(provenance.unexamined));
  AppendSome(std::move(file_warnings_), provenance.warnings);
  AppendSome(Sentences(warnings_), provenance.warnings);
  AppendSome(Sentences(assumptions_), provenance.assumptions);
}

void RequireRecords(const io::Input& input) {
  const InputRecord& record = input.Record();
  if (record.records > 0) return;
  if (record.skipped == 0) input.Fail(0, kNoData, "", "Check the command that wrote it.");
  input.Fail(0, fmt::format("no row can be read ({}), first at {}", Reasons(record), input.FirstSkipped()), "",
             "Check that the header, or --columns, matches the rows.");
}

}  // namespace gputriage::ingest
