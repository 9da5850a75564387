#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "io/temporary_file.h"
#include "sources/bundle/manifest.h"

// The JSON that a bundle holds.
namespace gputriage::collect {

std::string ManifestText(const std::vector<sources::bundle::Item>& items, TimeNs since);

// Copies, of kubectl's list, only the fields that sources/kubernetes/kubectl_json.cpp reads. Returns the number of
// objects. Throws InputError, which quotes nothing, for a damaged list.
std::size_t SiftKubernetes(const std::string& path, io::TemporaryFile& kept);

}  // namespace gputriage::collect
