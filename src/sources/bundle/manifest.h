#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "io/input.h"
#include "sources/inspection.h"

// The list with which `gputriage collect` says what a bundle holds, and what it could not get.
namespace gputriage::sources::bundle {

inline constexpr std::string_view kManifestName = "gputriage-bundle.json";
inline constexpr std::string_view kVersionKey = "gputriage_bundle";
inline constexpr int kManifestVersion = 1;
inline constexpr std::string_view kKernelLogPart = "kernel.log";

enum class Outcome : std::uint8_t {
  kCollected,
  kEmpty,    // the tool answered that there is nothing
  kAbsent,   // a tool or a feature that a site need not have
  kMissing,  // a tool that a GPU node should have
  kFailed,
  kHung,
  kUnreachable,
};
inline constexpr std::array<std::string_view, 7> kOutcomeNames = {"collected", "empty", "absent",     "missing",
                                                                  "failed",    "hung",  "unreachable"};

std::optional<Outcome> OutcomeNamed(std::string_view name);

struct Item {
  std::string host;  // empty for a scheduler's records
  std::string part;  // empty for a node as a whole
  std::string tool;
  Outcome outcome = Outcome::kCollected;
  std::string file;     // from the manifest's folder; empty when nothing was kept
  std::string detail;   // the tool's complaint
  double waited_s = 0;  // for a tool that hung
  TimeNs time = 0;

  // Whether what is lacking could hide a fault.
  bool IsGap() const { return outcome >= Outcome::kMissing; }
  // As a noun phrase: "kernel.log of gpu07 (dmesg failed: Operation not permitted)".
  std::string DescribeGap() const;
};

// Throws InputError for a damaged manifest, and for one of a later version.
std::vector<Item> ReadManifest(const io::Input& input);

extern const InspectionFormat kManifestFormat;

}  // namespace gputriage::sources::bundle
