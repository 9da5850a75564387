#include "ingest/file_search.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "ingest/unexamined.h"
#include "io/descriptor.h"

namespace gputriage::ingest {
namespace {

namespace fs = std::filesystem;

std::shared_ptr<io::TemporaryFile> Spool(const std::string& name) {
  const io::Descriptor pipe(name == "-" ? dup(STDIN_FILENO) : open(name.c_str(), O_RDONLY | O_CLOEXEC));
  if (pipe.Get() < 0) throw InputError(fmt::format("{}: {}.", Printable(name), std::strerror(errno)));
  auto spool = std::make_shared<io::TemporaryFile>();
  std::string buffer(std::size_t{1} << 20, '\0');
  while (const ssize_t size = read(pipe.Get(), buffer.data(), buffer.size())) {
    if (size > 0) {
      spool->Append({buffer.data(), static_cast<std::size_t>(size)});
    } else if (errno != EINTR) {
      throw SystemError(fmt::format("{}: {}.", Printable(name), std::strerror(errno)));
    }
  }
  return spool;
}

// As in `gputriage diagnose . > report.txt`. Without content, it cannot be a log that is appended to by mistake.
bool IsOwnOutput(const fs::path& file) {
  std::error_code unknown;
  return fs::is_empty(file, unknown) &&
         (fs::equivalent(file, "/dev/stdout", unknown) || fs::equivalent(file, "/dev/stderr", unknown));
}

void NoteUnlisted(const std::string& folder, std::error_code error, Provenance& provenance) {
  const InputRecord record{.path = folder,
                           .left_out = fmt::format("{}: {}: {}.", folder, kUnlistedFolder, error.message())};
  provenance.inputs.push_back(record);
  provenance.warnings.push_back("Skipped " + record.left_out);
  NoteUnexamined({&record, 1}, provenance);
}

std::vector<std::string> FilesUnder(const fs::path& root, Provenance& provenance) {
  std::vector<std::string> files;
  std::set<fs::path> visited;  // links may form a loop
  std::vector<fs::path> folders = {root};
  while (!folders.empty()) {
    const fs::path folder = std::move(folders.back());
    folders.pop_back();
    std::error_code error;
    if (!visited.insert(fs::canonical(folder, error)).second) continue;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name.starts_with('.') || name == "__MACOSX") continue;
      std::error_code broken_link;
      if (entry->is_directory(broken_link)) {
        folders.push_back(entry->path());
      } else if (entry->is_regular_file(broken_link) || broken_link) {
        if (!IsOwnOutput(entry->path())) files.push_back(entry->path());
      }
    }
    if (error) NoteUnlisted(folder, error, provenance);
  }
  std::sort(files.begin(), files.end(), NaturalLess);
  return files;
}

}  // namespace

std::vector<InputFile> SearchPaths(const std::vector<std::string>& operands, Provenance& provenance) {
  std::vector<InputFile> files;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::string& name = operands[i];
    std::error_code error;
    const fs::file_status status = name == "-" ? fs::file_status(fs::file_type::fifo) : fs::status(name, error);
    if (error) throw InputError(fmt::format("{}: {}.", Printable(name), error.message()));
    if (fs::is_directory(status)) {
      for (const std::string& path : FilesUnder(name, provenance))
        files.push_back({.name = path, .path = path, .operand = i});
    } else if (fs::is_regular_file(status) || (fs::is_character_file(status) && name == "/dev/null")) {
      files.push_back({.name = name, .path = name, .operand = i, .named = true});
    } else if (fs::is_fifo(status) || fs::is_socket(status)) {
      const auto spool = Spool(name);
      files.push_back(
          {.name = name, .path = spool->Path(), .operand = i, .named = true, .spool = spool, .from_pipe = true});
    } else {
      throw InputError(fmt::format("{} is a device. Give a file, a folder, or - for standard input.", Printable(name)));
    }
  }
  return files;
}

}  // namespace gputriage::ingest
