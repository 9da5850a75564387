#include "io/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace gputriage::io {
namespace {

constexpr std::size_t kMostMembers = 100'000;
// Logs shrink a hundredfold at most, unless they are made to fill the disk.
constexpr std::uint64_t kMostGrowth = 2000;
constexpr std::uint64_t kAlwaysAllowedBytes = std::uint64_t{256} << 20;

// Each member stays open, since it has no name.
void AllowManyOpenFiles() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

}  // namespace

bool IsArchive(std::string_view head) {
  constexpr std::size_t kTarMagicAt = 257;
  if (head.starts_with("PK\x03\x04"))
    return !Contains(head, "[Content_Types]") && !Contains(head, "_rels/") && !Contains(head, "docProps/") &&
           !Contains(head, "xl/") && !Contains(head, "mimetype");
  return head.starts_with("\3757zXZ") || (head.starts_with("BZh") && Contains(head.substr(0, 10), "1AY&SY")) ||
         (head.size() > kTarMagicAt && head.substr(kTarMagicAt).starts_with("ustar"));
}

void Unpack(const std::string& name, const std::string& path, std::vector<ArchiveMember>& members) {
  AllowManyOpenFiles();
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(), archive_read_free);
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_zstd, archive_read_support_filter_xz,
        archive_read_support_filter_bzip2, archive_read_support_format_tar, archive_read_support_format_zip,
        archive_read_support_format_raw})
    support(reader.get());
  const auto fail = [&](const char* problem) {
    throw InputError(fmt::format("{}: the archive cannot be read to its end: {}. Copy it again, or unpack it yourself.",
                                 Printable(name), Printable(problem != nullptr ? problem : "it is damaged")));
  };
  std::string buffer(std::size_t{1} << 20, '\0');
  if (archive_read_open_filename(reader.get(), path.c_str(), buffer.size()) != ARCHIVE_OK)
    fail(archive_error_string(reader.get()));
  const std::uint64_t most_bytes = kAlwaysAllowedBytes + kMostGrowth * std::filesystem::file_size(path);
  std::uint64_t bytes = 0;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (status < ARCHIVE_WARN) fail(archive_error_string(reader.get()));
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr) continue;
    if (archive_format(reader.get()) == ARCHIVE_FORMAT_RAW && archive_filter_count(reader.get()) == 1)
      fail("its header is damaged");
    if (members.size() == kMostMembers) fail("it has more than 100,000 files");
    const bool is_raw = archive_format(reader.get()) == ARCHIVE_FORMAT_RAW;
    const char* own_name = archive_entry_pathname(entry);
    ArchiveMember member{is_raw ? "" : own_name != nullptr ? own_name : "unnamed", std::make_shared<TemporaryFile>()};
    while (const la_ssize_t size = archive_read_data(reader.get(), buffer.data(), buffer.size())) {
      if (size < 0) fail(archive_error_string(reader.get()));
      if ((bytes += static_cast<std::uint64_t>(size)) > most_bytes) fail("it grows more than 2,000 times");
      member.content->Append({buffer.data(), static_cast<std::size_t>(size)});
    }
    struct stat outer {};
    member.content->SetDate(is_raw && stat(path.c_str(), &outer) == 0 ? outer.st_mtime : archive_entry_mtime(entry));
    members.push_back(std::move(member));
  }
}

}  // namespace gputriage::io
