#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/descriptor.h"
#include "telemetry/tidy_csv.h"

namespace gputriage::live {

// The two files of a recording. A failed write throws SystemError, leaves both files readable, and may be followed by
// more. Not thread-safe.
class RecordingFolder {
 public:
  // Creates the folder. Throws UsageError where it already holds something.
  RecordingFolder(const std::string& path, const std::string& host, const std::vector<GpuIdentity>& gpus);
  RecordingFolder(const RecordingFolder&) = delete;
  RecordingFolder& operator=(const RecordingFolder&) = delete;

  // A sample's device is its GPU's position, or the number of GPUs for the node.
  void Append(std::span<Sample> samples);
  void ReplaceDetails(std::string_view json) const;

 private:
  void WriteRows();

  std::string path_;
  io::Descriptor samples_;
  off_t whole_bytes_ = 0;
  std::string rows_;
  telemetry::DeviceTable devices_;
  std::vector<DeviceId> device_ids_;
  telemetry::TidyCsvWriter writer_;
};

}  // namespace gputriage::live
