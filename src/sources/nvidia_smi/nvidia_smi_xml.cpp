// `nvidia-smi -q -x`, once or in a loop. Each <gpu> element is cut out and parsed alone, so that memory stays flat, a
// torn document costs one reading, and the parser never sees the DOCTYPE.
#include <pugixml.hpp>

#include "base/text.h"
#include "io/number.h"
#include "model/serial_number.h"
#include "sources/formats.h"
#include "sources/nvidia_smi/readings.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kMostElementBytes = std::size_t{16} << 20;

Sample ReadingsOf(pugi::xml_node gpu) {
  Sample sample = ReadingsAt(
      [&](std::string_view path) { return gpu.first_element_by_path(std::string(path).c_str()).child_value(); });
  constexpr std::string_view kPrefixEnd = "_reason_";
  for (const char* list : {"clocks_event_reasons", "clocks_throttle_reasons"}) {
    for (const pugi::xml_node child : gpu.child(list).children()) {
      const std::string_view name = child.name();
      if (const std::size_t at = name.find(kPrefixEnd); at != std::string_view::npos)
        SetReason(name.substr(at + kPrefixEnd.size()), child.child_value(), sample);
    }
  }
  return sample;
}

class LogScanner {
 public:
  LogScanner(io::Input& input, SampleSink& sink) : input_(input), sink_(sink) {}

  void Scan() {
    io::LineReader lines(input_);
    for (std::string_view line; lines.Next(line);) {
      line_ = lines.LineNumber();
      // A tag at a time, since a tool may have joined the lines.
      while (!line.empty()) {
        const std::size_t end = std::min(line.find('>'), line.size() - 1) + 1;
        Take(line.substr(0, end));
        line.remove_prefix(end);
      }
    }
    DropTornElement();
    EndRound();
  }

 private:
  // `piece` is some text and the tag after it.
  void Take(std::string_view piece) {
    const std::size_t bracket = std::min(piece.rfind('<'), piece.size());
    const std::string_view tag = piece.substr(bracket);
    const std::string_view text = Trim(piece.substr(0, bracket));
    if (tag.starts_with("<gpu ") || tag == "<gpu>") {
      DropTornElement();
      element_ = tag;
      element_line_ = line_;
    } else if (tag == "</timestamp>") {
      DropTornElement();
      EndRound();
      time_ = ParseTime(text, input_.Options().date_order);
      time_is_damaged_ = !time_;
    } else if (!element_.empty()) {
      element_ += piece;
      if (tag == "</gpu>") ReadElement();
      if (element_.size() > kMostElementBytes) DropTornElement();
    } else if (tag == "</nvidia_smi_log>") {
      EndRound();
    } else if (tag == "</attached_gpus>") {
      attached_ = io::ParseInteger(text);
    } else if (tag == "</driver_version>" && !io::IsMissingCell(text)) {
      driver_ = text;
    }
  }

  void DropTornElement() {
    if (!element_.empty()) input_.Skip("cut-off <gpu> element", element_line_, element_.substr(0, 40));
    element_.clear();
  }

  void ReadElement() {
    if (time_is_damaged_ || !document_.load_buffer(element_.data(), element_.size())) {
      input_.Skip(time_is_damaged_ ? "unreadable time" : "damaged XML", element_line_, element_.substr(0, 40));
    } else {
      const pugi::xml_node gpu = document_.child("gpu");
      round_.emplace_back(GpuIdentity{.index = {},
                                      .uuid = NormalizeUuid(gpu.child_value("uuid")),
                                      .pci = NormalizePci(gpu.attribute("id").value()),
                                      .model = std::string(Trim(gpu.child_value("product_name"))),
                                      .serial = NormalizeSerial(gpu.child_value("serial"))},
                          ReadingsOf(gpu));
      input_.CountRecords();
    }
    element_.clear();
  }

  void EndRound() {
    if (round_.empty()) return;
    // The file has no indexes. Position gives them only where every GPU is listed, which -i and damage prevent.
    const bool is_whole = attached_ == static_cast<std::int64_t>(round_.size());
    int position = 0;
    for (auto& [gpu, sample] : round_) {
      if (is_whole) gpu.index = position++;
      sample.device = sink_.Gpu("", gpu);
      SetTime(sample, time_, rounds_);
      sink_.AddOne(sample);
    }
    if (!driver_.empty()) sink_.Facts().setup.emplace("driver", driver_);
    round_.clear();
    ++rounds_;
  }

  io::Input& input_;
  SampleSink& sink_;
  pugi::xml_document document_;
  std::string element_;
  std::string driver_;
  std::uint64_t line_ = 0;
  std::uint64_t element_line_ = 0;
  std::optional<ParsedTime> time_;
  bool time_is_damaged_ = false;
  std::optional<std::int64_t> attached_;
  std::vector<std::pair<GpuIdentity, Sample>> round_;
  TimeNs rounds_ = 0;
};

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) { return Contains(head, "<nvidia_smi_log"); }
void Read(io::Input& input, SampleSink& sink) { LogScanner(input, sink).Scan(); }

}  // namespace

const Format kNvidiaSmiXml{"nvidia-smi-xml", Detect, Read};

}  // namespace gputriage::sources
