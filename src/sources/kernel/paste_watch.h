#pragma once

#include <string>

#include "io/input.h"
#include "sources/kernel/entry.h"

namespace gputriage::sources::kernel {

// Notices when errors lose their host or their date, as in lines that were gathered from several machines by hand.
class PasteWatch {
 public:
  void Add(const Entry& entry) {
    if (entry.prefix.host.empty()) AddUnnamed(entry);
  }
  void Report(io::Input& input) const;

 private:
  void AddUnnamed(const Entry& entry);

  std::string first_source_;
  int banner_rules_ = 0;
  bool has_unnamed_errors_ = false;
  bool has_several_sources_ = false;
  bool has_unread_dates_ = false;
};

}  // namespace gputriage::sources::kernel
