#pragma once

#include <memory>
#include <string>

#include "io/byte_source.h"

// The layers that OpenBytes and OpenText stack. Other code uses byte_source.h.
namespace gputriage::io {

// Gives `head`, which was read from `rest` to look at it, and then the rest.
std::unique_ptr<ByteSource> PutBack(std::string head, std::unique_ptr<ByteSource> rest);

std::unique_ptr<ByteSource> Gunzip(std::unique_ptr<ByteSource> compressed);
std::unique_ptr<ByteSource> Unzstd(std::unique_ptr<ByteSource> compressed);

// See OpenText.
std::unique_ptr<ByteSource> DecodeText(std::unique_ptr<ByteSource> bytes);

}  // namespace gputriage::io
