#include "collect/bundle_writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <filesystem>
#include <functional>
#include <set>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "io/environment.h"
#include "io/output_file.h"
#include "sources/bundle/manifest.h"

namespace gputriage::collect {
namespace {

namespace fs = std::filesystem;
using sources::bundle::kManifestName;

constexpr std::string_view kStagingPrefix = ".gputriage-unfinished-";
constexpr std::size_t kCopyBytes = std::size_t{256} << 10;

void ForEachChunk(const io::TemporaryFile& content, const std::function<void(std::string_view)>& take) {
  std::string chunk;
  for (std::uint64_t at = 0; at < content.SizeBytes(); at += chunk.size()) {
    chunk.resize(std::min<std::uint64_t>(kCopyBytes, content.SizeBytes() - at));
    content.ReadAt(at, chunk.data(), chunk.size());
    take(chunk);
  }
}

// A bundle to which someone has added a file is no longer ours to replace.
bool AreAllListed(std::set<std::string> names, const std::string& manifest_path) {
  if (names.erase(std::string(kManifestName)) == 0) return false;
  try {
    for (const auto& item : sources::bundle::ReadManifest({manifest_path, manifest_path})) names.erase(item.file);
  } catch (const InputError&) {
    return false;
  }
  return names.empty();
}

bool IsBundleArchive(const std::string& path) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(), archive_read_free);
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_zstd, archive_read_support_format_tar})
    support(reader.get());
  if (archive_read_open_filename(reader.get(), path.c_str(), kCopyBytes) != ARCHIVE_OK) return false;
  std::set<std::string> names;
  io::TemporaryFile manifest;
  std::string chunk(kCopyBytes, '\0');
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (status != ARCHIVE_OK || archive_entry_pathname(entry) == nullptr) return false;
    if (*names.emplace(archive_entry_pathname(entry)).first != kManifestName) continue;
    for (la_ssize_t size = 0; (size = archive_read_data(reader.get(), chunk.data(), chunk.size())) > 0;)
      manifest.Append({chunk.data(), static_cast<std::size_t>(size)});
  }
  return AreAllListed(std::move(names), manifest.Path());
}

[[noreturn]] void RefuseToReplace(const std::string& path) {
  throw UsageError(
      fmt::format("--out {} would replace something that is not an earlier bundle, and such files are never changed. "
                  "Put a new name after --out, or remove it first.",
                  Printable(path)));
}

class ArchiveBundle final : public BundleWriter {
 public:
  ArchiveBundle(const std::string& path, int filter) : path_(Checked(path)), file_(path) {
    Check(archive_write_add_filter(writer_.get(), filter));
    Check(archive_write_set_format_pax_restricted(writer_.get()));
    Check(archive_write_set_bytes_in_last_block(writer_.get(), 1));
    Check(archive_write_open(writer_.get(), this, nullptr, WriteBlock, nullptr));
  }

  void Add(const std::string& name, const io::TemporaryFile& content) override {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), S_IFREG | S_IRUSR | S_IWUSR);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(content.SizeBytes()));
    archive_entry_set_mtime(entry.get(), io::WallTime() / kNsPerSecond, 0);
    Check(archive_write_header(writer_.get(), entry.get()));
    ForEachChunk(content,
                 [&](std::string_view chunk) { Check(archive_write_data(writer_.get(), chunk.data(), chunk.size())); });
  }

  void Commit() override {
    Check(archive_write_close(writer_.get()));
    chmod(Checked(path_).c_str(), S_IRUSR | S_IWUSR);  // the new file takes the mode of the one that it replaces
    file_.Commit();
  }

 private:
  static const std::string& Checked(const std::string& path) {
    std::error_code absent;
    if (fs::is_other(path, absent) || (io::WouldReplaceContent(path) && !IsBundleArchive(path))) RefuseToReplace(path);
    return path;
  }

  // An exception must not pass through libarchive.
  static la_ssize_t WriteBlock(archive* /*writer*/, void* self, const void* bytes, std::size_t size) {
    auto& bundle = *static_cast<ArchiveBundle*>(self);
    try {
      bundle.file_.Write({static_cast<const char*>(bytes), size});
      return static_cast<la_ssize_t>(size);
    } catch (const std::exception&) {
      bundle.failure_ = std::current_exception();
      return -1;
    }
  }

  void Check(la_ssize_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status >= 0) return;
    const char* problem = archive_error_string(writer_.get());
    throw SystemError(fmt::format("Cannot write {}: {}.", Printable(path_), problem != nullptr ? problem : "unknown"));
  }

  std::string path_;
  io::OutputFile file_;
  std::exception_ptr failure_;
  std::unique_ptr<archive, decltype(&archive_write_free)> writer_{archive_write_new(), archive_write_free};
};

// The files wait in a hidden folder within it, which `diagnose` passes over.
class FolderBundle final : public BundleWriter {
 public:
  explicit FolderBundle(const std::string& path) : folder_(path) {
    std::error_code error;
    if (fs::exists(folder_, error)) EarlierFiles();
    fs::create_directory(folder_, error);
    if (!error) fs::permissions(folder_, fs::perms::owner_all, error);
    std::string staging = folder_ / fmt::format("{}XXXXXX", kStagingPrefix);
    if (!error && mkdtemp(staging.data()) == nullptr) error.assign(errno, std::generic_category());
    if (error) throw UsageError(fmt::format("Cannot write {}: {}.", Printable(path), error.message()));
    staging_ = staging;
  }
  FolderBundle(const FolderBundle&) = delete;
  FolderBundle& operator=(const FolderBundle&) = delete;
  ~FolderBundle() override {
    std::error_code ignored;
    fs::remove_all(staging_, ignored);
  }

  void Add(const std::string& name, const io::TemporaryFile& content) override {
    fs::create_directories((staging_ / name).parent_path());
    io::OutputFile file(staging_ / name);
    ForEachChunk(content, [&](std::string_view chunk) { file.Write(chunk); });
    file.Commit();
    names_.push_back(name);
  }

  // A manifest is there throughout, so whatever an interruption loses is reported as gone.
  void Commit() override {
    for (const std::string& name : EarlierFiles()) {
      if (name == kManifestName) continue;
      std::error_code not_empty;
      fs::remove(folder_ / name);
      if (Contains(name, "/")) fs::remove((folder_ / name).parent_path(), not_empty);
    }
    std::stable_partition(names_.begin(), names_.end(), [](const std::string& name) { return name == kManifestName; });
    for (const std::string& name : names_) {
      fs::create_directories((folder_ / name).parent_path());
      fs::rename(staging_ / name, folder_ / name);
    }
  }

 private:
  std::set<std::string> EarlierFiles() const {
    if (!fs::is_directory(folder_)) RefuseToReplace(folder_);
    std::set<std::string> names;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder_, error), end; !error && entry != end; entry.increment(error)) {
      const std::string name = entry->path().lexically_relative(folder_);
      if (name.starts_with(kStagingPrefix)) continue;
      const bool is_folder = fs::is_directory(entry->symlink_status());
      if (is_folder ? *fs::path(name).begin() != "nodes" : !fs::is_regular_file(entry->symlink_status()))
        RefuseToReplace(folder_);
      if (!is_folder) names.insert(name);
    }
    if (error || (!names.empty() && !AreAllListed(names, folder_ / kManifestName))) RefuseToReplace(folder_);
    return names;
  }

  fs::path folder_;
  fs::path staging_;
  std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<BundleWriter> OpenBundle(const std::string& path) {
  umask(S_IRWXG | S_IRWXO);
  const std::string name = ToLower(path);
  const auto ends = [&](std::string_view ending) { return name.ends_with(ending); };
  if (ends(".tar.zst")) return std::make_unique<ArchiveBundle>(path, ARCHIVE_FILTER_ZSTD);
  if (ends(".tar.gz") || ends(".tgz")) return std::make_unique<ArchiveBundle>(path, ARCHIVE_FILTER_GZIP);
  if (ends(".tar")) return std::make_unique<ArchiveBundle>(path, ARCHIVE_FILTER_NONE);
  if (path.empty() || path == "-" || ends(".zip") || ends(".xz") || ends(".bz2") || ends(".gz") || ends(".zst"))
    throw UsageError(fmt::format("--out needs NAME.tar.zst, NAME.tar.gz, NAME.tar or a folder, not {}.", Quoted(path)));
  return std::make_unique<FolderBundle>(path);
}

}  // namespace gputriage::collect
