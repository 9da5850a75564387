#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/temporary_file.h"

namespace gputriage::io {

struct ArchiveMember {
  std::string name;  // as the archive gives it, and never used as a path
  std::shared_ptr<TemporaryFile> content;
};

// By the first bytes, after gzip or zstd is undone: tar, zip, xz or bzip2. A workbook is a zip, and is not one.
bool IsArchive(std::string_view head);

// Copies each regular file to a temporary one with the same date. xz or bzip2 around a single file gives one member
// without a name. Throws InputError for a damaged archive, after adding the members before the damage.
void Unpack(const std::string& name, const std::string& path, std::vector<ArchiveMember>& members);

}  // namespace gputriage::io
