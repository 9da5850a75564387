#pragma once

#include <string>
#include <vector>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// The files that the paths stand for, with name, path, operand and `named` set; a folder's in natural order.
// Hidden files in folders are passed over. Standard input and other pipes are copied to a temporary file, because
// readers may need a second pass.
std::vector<InputFile> SearchPaths(const std::vector<std::string>& operands, Provenance& provenance);

}  // namespace gputriage::ingest
