#pragma once

#include <string_view>

#include "sources/kernel/entry.h"

namespace gputriage::sources::kernel {

// Makes the entry a kSignature or a kRemark if a row of Signatures() fits the message.
void MatchSignature(std::string_view message, Entry& entry);

}  // namespace gputriage::sources::kernel
