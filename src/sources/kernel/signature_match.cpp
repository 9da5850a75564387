#include "sources/kernel/signature_match.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/text.h"
#include "model/signatures.h"
#include "sources/patterns.h"

namespace gputriage::sources::kernel {

void MatchSignature(std::string_view message, Entry& entry) {
  const auto is_daemons = [&](const Signature& row) {
    return row.part == Part::kSoftware && Contains(message, row.mark);
  };
  if (entry.prefix.other_program && std::ranges::none_of(Signatures(), is_daemons)) return;
  static const PatternSet patterns(Signatures(), &Signature::pattern);
  const std::optional<std::size_t> row = patterns.First(message);
  if (!row) return;
  const Signature& signature = Signatures()[*row];
  // Any program may quote the kernel, but only daemons speak for themselves.
  if (entry.prefix.other_program && signature.part != Part::kSoftware) return;
  static const Pattern address(R"(\b([0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})\b)");
  const bool has_address = signature.part <= Part::kNetwork;
  entry.address = has_address ? address.Find(message)[1] : "";
  entry.kind = signature.gravity <= Gravity::kRemark ? EntryKind::kRemark : EntryKind::kSignature;
  entry.part = signature.part;
  entry.text = Trim(message);
  entry.text_hash = static_cast<std::uint32_t>(*row);
  entry.message.code = kFirstSignatureCode + static_cast<std::uint32_t>(*row);
  if (signature.gravity == Gravity::kRecovery) entry.message.recovery_action = 0;
}

}  // namespace gputriage::sources::kernel
