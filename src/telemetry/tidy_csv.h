#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "telemetry/device_table.h"
#include "telemetry/sample_blend.h"

namespace gputriage::telemetry {

inline constexpr int kTidyCsvVersion = 1;

// Writes a SampleRouter's samples, which must be in time order, as one row for each device and time.
class TidyCsvWriter {
 public:
  // `write` is given the header at once, and then whole rows.
  TidyCsvWriter(const DeviceTable& devices, std::function<void(std::string_view)> write);

  void Add(std::span<const Sample> samples);
  // Writes the rows of the latest time, which are held back in case more of their readings follow.
  void Flush();
  std::uint64_t RowCount() const { return row_count_; }

 private:
  void AppendRow(const Sample& sample);
  const std::string& NameCells(DeviceId device);

  const DeviceTable& devices_;
  std::function<void(std::string_view)> write_;
  std::vector<SampleBlend> pending_;
  std::vector<std::size_t> pending_of_device_;  // a position in pending_, if that entry is the device's
  std::vector<std::string> name_cells_;
  std::string text_;
  std::uint64_t row_count_ = 0;
};

}  // namespace gputriage::telemetry
