#include "ingest/containers.h"

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "ingest/unexamined.h"
#include "io/archive.h"
#include "sources/nvidia_smi/bug_report.h"

namespace gputriage::ingest {
namespace {

constexpr int kMostNesting = 3;
constexpr std::size_t kTellingBytes = 1024;

struct Opened {
  std::vector<InputFile> files;
  std::vector<InputRecord> failures;
};

InputFile Within(const InputFile& outer, const std::string& name, const std::shared_ptr<io::TemporaryFile>& content) {
  return {.name = name.empty() ? outer.name : outer.name + "/" + Printable(name),
          .path = content->Path(),
          .operand = outer.operand,
          .named = name.empty() && outer.named,
          .spool = content,
          .from_pipe = name.empty() && outer.from_pipe};
}

bool IsHiddenMember(const io::ArchiveMember& member) {
  return std::ranges::any_of(Split(member.name, '/'), [](std::string_view part) {
    return (part.starts_with('.') && part != "." && part != "..") || part == "__MACOSX";
  });
}

void OpenBugReport(const InputFile& file, Opened& opened) {
  io::Input input = file.Open();
  const sources::BugReport report = sources::SplitBugReport(input);
  if (report.sections.empty())
    input.Fail(0, "this bug report has no kernel log and no output of nvidia-smi", "", "Make it again, as root.");
  for (const sources::BugReport::Section& section : report.sections) {
    const auto content = std::make_shared<io::TemporaryFile>();
    content->Append(section.text);
    if (report.written) content->SetDate(*report.written / kNsPerSecond + kNsPerDay / kNsPerSecond);  // in any zone
    InputFile& part = opened.files.emplace_back(Within(file, section.title, content));
    part.stated_host = report.host;
    if (section.is_kernel_log) part.format = &FormatNamed(kKernelLogFormat);
  }
}

std::string HeadOf(const InputFile& file) {
  try {
    return io::ReadUpTo(*io::OpenBytes(file.path), kTellingBytes);
  } catch (const InputError&) {
    return "";  // it is reported when the file is read
  }
}

void OpenFile(const InputFile& file, int depth, bool is_strict, Opened& opened) {
  const std::string head = HeadOf(file);
  std::vector<io::ArchiveMember> members;
  try {
    if (io::IsArchive(head)) {
      if (depth == kMostNesting) file.Open().Fail(0, "archives are nested more than three deep", "", "Unpack it.");
      io::Unpack(file.name, file.path, members);
    } else if (sources::IsBugReport(head)) {
      OpenBugReport(file, opened);
    } else {
      opened.files.push_back(file);
    }
  } catch (const InputError& error) {
    if (file.named && (is_strict || members.empty())) throw;
    opened.failures.push_back({.path = file.name, .left_out = error.what()});
  }
  std::erase_if(members, IsHiddenMember);
  std::ranges::stable_sort(members, NaturalLess, &io::ArchiveMember::name);
  for (const io::ArchiveMember& member : members) {
    const std::string name = member.name.substr(member.name.starts_with("./") ? 2 : 0);
    OpenFile(Within(file, name, member.content), depth + 1, is_strict, opened);
  }
}

}  // namespace

std::vector<InputFile> OpenContainers(std::vector<InputFile> files, bool is_strict, Provenance& provenance) {
  std::vector<Opened> opened(files.size());
  ParallelFor(files.size(), [&](std::size_t i) { OpenFile(files[i], 0, is_strict, opened[i]); });
  files.clear();
  for (Opened& one : opened) {
    std::ranges::move(one.files, std::back_inserter(files));
    for (const InputRecord& failure : one.failures) {
      provenance.inputs.push_back(failure);
      provenance.warnings.push_back("Skipped " + failure.left_out);
    }
    NoteUnexamined(one.failures, provenance);
  }
  for (const Opened& one : opened) {
    if (files.empty() && !one.failures.empty()) throw InputError(one.failures.front().left_out);
  }
  return files;
}

}  // namespace gputriage::ingest
