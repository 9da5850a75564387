#pragma once

#include <string_view>

#include "io/input.h"
#include "model/health.h"

namespace gputriage::sources {

// The output of a tool that looks at a node once. Each is listed in ingest/formats.cpp.
struct InspectionFormat {
  std::string_view name;
  std::string_view check;  // that it lets run
  bool (*detect)(std::string_view head, const io::ReadOptions& options);
  // Leaves a host empty where the text names none.
  void (*read)(io::Input& input, Inspections& found);
};

extern const InspectionFormat kDcgmiVerdicts;
extern const InspectionFormat kIbstat;
extern const InspectionFormat kKubernetesNodeText;
extern const InspectionFormat kNcclTests;
extern const InspectionFormat kNodeExporter;
extern const InspectionFormat kNvidiaSmiError;
extern const InspectionFormat kNvidiaSmiNvlink;
extern const InspectionFormat kSinfoReasons;

}  // namespace gputriage::sources
