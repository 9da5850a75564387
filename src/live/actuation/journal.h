#pragma once

#include <string>
#include <vector>

namespace gputriage::live {

// A setting that was, or may have been, changed.
struct JournalEntry {
  std::string device;
  std::string property;
  double original = 0;
  std::vector<double> ours;  // what it may hold through our doing; several while a write is unconfirmed
};

std::string JournalPath(const std::string& state_dir);

// Empty where there is no journal. Throws Error for one that is unreadable, damaged or of a newer version.
std::vector<JournalEntry> LoadJournal(const std::string& state_dir);
// On the disk when it returns; otherwise it throws Error. An empty journal is removed, which a full disk allows.
void SaveJournal(const std::string& state_dir, const std::vector<JournalEntry>& entries);

// Appends the time and these fields as one line. Throws SystemError.
void AppendToAuditLog(const std::string& state_dir, const std::vector<std::string>& fields);

}  // namespace gputriage::live
