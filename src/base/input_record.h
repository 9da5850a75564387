#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace gputriage {

// What became of one input file.
struct InputRecord {
  std::string path;
  std::string format;  // empty when it was not recognised
  std::uint64_t records = 0;
  std::uint64_t skipped = 0;
  std::map<std::string, std::uint64_t> skipped_by_reason;
  std::string left_out;      // why the whole file was not used; empty when it was
  bool assumed_utc = false;  // it has times without a zone, and --timezone gave it none
};

// Where a result came from, and what the reader of it should know.
struct Provenance {
  std::vector<InputRecord> inputs;
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
  // Evidence that was there and could not be examined, each as a noun phrase. It may hide a fault, so it bars an
  // all-clear.
  std::vector<std::string> unexamined;

  // Puts what reading the inputs found ahead of what the analysis did.
  void Prepend(const Provenance& earlier) {
    inputs.insert(inputs.begin(), earlier.inputs.begin(), earlier.inputs.end());
    warnings.insert(warnings.begin(), earlier.warnings.begin(), earlier.warnings.end());
    assumptions.insert(assumptions.begin(), earlier.assumptions.begin(), earlier.assumptions.end());
    unexamined.insert(unexamined.begin(), earlier.unexamined.begin(), earlier.unexamined.end());
  }
};

}  // namespace gputriage
