#include "sources/kernel/paste_watch.h"

#include "base/text.h"
#include "io/saving_mishaps.h"

namespace gputriage::sources::kernel {
namespace {

// clush -b puts a host's name between two rules, and the "==> FILE <==" of head and tail counts as both.
constexpr int kRulesOfOneBanner = 2;

// The "gpu01/dmesg" of grep's "gpu01/dmesg.1:". Rotated files are one source.
std::string_view SourceOf(std::string_view line) {
  const std::string_view label = line.substr(0, line.find_first_of(": \t["));
  if (!line.substr(label.size()).starts_with(':') || label.find_first_of("./") == std::string_view::npos) return {};
  return label.substr(0, label.find('.', label.rfind('/') + 1));
}

}  // namespace

void PasteWatch::AddUnnamed(const Entry& entry) {
  if (entry.line.starts_with("==> ")) banner_rules_ += kRulesOfOneBanner;
  if (entry.line.starts_with("---------------")) ++banner_rules_;
  if (!entry.IsError()) return;
  has_unnamed_errors_ = true;
  if (const std::string_view source = SourceOf(entry.line); !source.empty()) {
    if (first_source_.empty()) first_source_ = source;
    has_several_sources_ = has_several_sources_ || source != first_source_;
  }
  if (entry.prefix.dating == Dating::kNone && !entry.quoted && entry.kind != EntryKind::kSignature &&
      !has_unread_dates_)
    has_unread_dates_ = io::HasClockTime(entry.line.substr(0, entry.line.find("NVRM")));
}

void PasteWatch::Report(io::Input& input) const {
  if (!has_unnamed_errors_) return;
  input.Assume("The data names no host, so it is named after the path (--host-pattern).");
  if (has_several_sources_ || banner_rules_ > kRulesOfOneBanner) {
    input.Warn(
        "The lines seem to come from several files or hosts, and are all taken as one host's. Give each host's "
        "log as a file of its own before you act on a host's name.");
  }
  if (has_unread_dates_) {
    input.Warn(
        "The date and host before some errors cannot be read. Export the log with: LC_ALL=C journalctl "
        "_TRANSPORT=kernel -o short-iso");
  }
}

}  // namespace gputriage::sources::kernel
