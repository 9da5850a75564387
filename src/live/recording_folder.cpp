#include "live/recording_folder.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "io/output_file.h"

namespace gputriage::live {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSamplesName = "/samples.csv";
constexpr const char* kDetailsName = "/run.json";

[[noreturn]] void FailInUse(const std::string& path) {
  throw UsageError(fmt::format("{} is in use, and a recording never overwrites anything. Give --out a new folder.",
                               Printable(path)));
}

[[noreturn]] void FailWrite(const std::string& path, int error) {
  throw SystemError(fmt::format("Cannot write {}: {}.", Printable(path), std::generic_category().message(error)));
}

// Older files would be read as part of the run. An empty one is let be: the shell makes it for `> FOLDER/job.log`.
void RequireUnused(const std::string& path) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    if (!entry.is_regular_file(error) || entry.file_size(error) != 0) FailInUse(path);
  }
}

io::Descriptor Claim(const std::string& path) {
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_directory(path, error)) FailInUse(path);
  fs::create_directories(path, error);
  if (error) FailWrite(path, error.value());
  RequireUnused(path);
  // Of two recorders that start together, one gets the file.
  const int descriptor = open((path + kSamplesName).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
  const int reason = errno;
  if (descriptor < 0 && reason == EEXIST) FailInUse(path);
  if (descriptor < 0) FailWrite(path + kSamplesName, reason);
  return io::Descriptor(descriptor);
}

}  // namespace

RecordingFolder::RecordingFolder(const std::string& path, const std::string& host, const std::vector<GpuIdentity>& gpus)
    : path_(fs::absolute(path)),
      samples_(Claim(path)),
      writer_(devices_, [this](std::string_view text) { rows_ += text; }) {
  for (const GpuIdentity& gpu : gpus) device_ids_.push_back(devices_.Intern({.host = host, .identity = gpu}));
  device_ids_.push_back(devices_.Intern({.host = host, .is_node = true}));
  try {
    WriteRows();
  } catch (const SystemError&) {
    unlink((path_ + kSamplesName).c_str());  // so that the folder can be used once there is room
    throw;
  }
}

void RecordingFolder::Append(std::span<Sample> samples) {
  for (Sample& sample : samples) sample.device = device_ids_.at(sample.device);
  writer_.Add(samples);
  writer_.Flush();
  WriteRows();
}

void RecordingFolder::WriteRows() {
  const bool written = io::WriteAll(samples_.Get(), rows_);
  const int reason = errno;
  if (written) whole_bytes_ += static_cast<off_t>(rows_.size());
  rows_.clear();
  if (written) return;
  // Half a row would spoil the next one, if the disk has room again by then.
  if (ftruncate(samples_.Get(), whole_bytes_) != 0) rows_ = "\n";
  FailWrite(path_ + kSamplesName, reason);
}

void RecordingFolder::ReplaceDetails(std::string_view json) const { io::WriteWholeFile(path_ + kDetailsName, json); }

}  // namespace gputriage::live
