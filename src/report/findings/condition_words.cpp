#include <fmt/core.h>

#include <cmath>
#include <string>
#include <string_view>

#include "base/text.h"
#include "report/findings/symptom_words.h"

namespace gputriage::report {
namespace {

struct AilmentWords {
  const char* message;
  const char* note = "";
};

AilmentWords WordsFor(Ailment ailment) {
  using enum Ailment;
  // clang-format off
  switch (ailment) {
    case kRemapFailed: return {"{place} could not remap a bad row of its memory.", "The flag stays set for the life of the card."};
    case kBeyondRepair: return {"{place} reports memory errors beyond what it can repair."};
    case kRepairPending: return {"{place} has bad memory that is set aside only at its next reset."};
    case kUncorrectedErrors: return {"{place} has had uncorrectable ECC errors since its last reset: {figure}."};
    case kNewUncorrectedErrors: return {"{place} had new uncorrectable ECC errors: {figure}."};
    case kMuchRetired: return {"{place} has set aside {figure} bad rows or pages, which is as many as it may."};
    case kCorrectedStorm: return {"{place} had a storm of corrected ECC errors: {figure} in {duration}.", "No data was lost, but its memory is decaying."};
    case kResetDemanded: return {"The driver demands a reset of {place}."};
    case kRebootDemanded: return {"The driver demands a reboot for {place}."};
    case kErrorState: return {"{place} does not answer the driver.", "nvidia-smi shows an error in place of its readings. The kernel log will say why."};
    case kStandingXid: return {"{place} has had an error of unknown age: {part} (Xid {figure}).", "The exporter's gauge keeps the last code, so only the kernel log can date it."};
    case kHotMemory: return {"The memory of {place} reached {figure} °C, and slows the GPU from {reference} °C."};
    case kSlowedByMemory: return {"{place} lost {reference}% of its clock while its memory was hot, at up to {figure} °C.", "Its clock under load is compared with its own while the memory was cooler."};
    case kPcieReplays: return {"{place} had a storm of PCIe replays: {figure} in {duration}.", "Each is a packet that arrived damaged and was sent again."};
    case kSlowLink: return {"{place} runs its PCIe link at Gen{figure} under load, where it can do Gen{reference}."};
    case kNarrowLink: return {"{place} runs its PCIe link at x{figure} under load, where it can do x{reference}."};
    case kLinkBelowItsBest: return {"{place} runs its PCIe link at {part}{figure}, where the card can do {part}{reference}.", "Some boards and virtual machines allow no more."};
    case kNvlinkErrors: return {"{place} had new NVLink errors: {figure} in {duration}."};
    case kOldNvlinkErrors: return {"{place} has counted {figure} NVLink errors, of unknown age."};
    case kNvlinkDown: return {"{place} has NVLinks that are down: {figure}."};
    case kNoDevices: return {"The driver finds no GPU on {place}.", "The kernel log will say whether they failed to initialise."};
    case kVersionMismatch: return {"The driver and its libraries are of different versions on {place}, so no GPU can be used."};
    case kDriverNotLoaded: return {"nvidia-smi cannot reach the driver on {place}."};
    case kTestFailed: return {"{place} failed DCGM's check of {part}."};
    case kTestWarned: return {"{place} got a warning from DCGM's check of {part}."};
    case kTestWantsSetting: return {"DCGM's check of {part} asks for a setting on {place}.", "That says nothing against the hardware."};
    case kTestDidNotRun: return {"The test did not run to its end: {part}."};
    case kWrongValues: return {"nccl-tests got {figure} wrong values on {part}, so data is being corrupted."};
    case kBandwidthCollapse: return {"The bus bandwidth on {part} collapses from {reference} to {figure} GB/s at large sizes.", "It should rise with the size and then level off. Congestion or a lossy link does this."};
    case kLowBandwidth: return {"The bus bandwidth on {part} is only {figure} GB/s, where such a node exceeds {reference}."};
    case kBandwidthBelowOthers: return {"The bus bandwidth on {part} is {figure} GB/s, where like nodes reach {reference}."};
    case kPortDown: return {"Port {part} of {place} is not active."};
    case kPortUnused: return {"Port {part} of {place} is down, and may be unused.", "The same output from two more nodes would tell."};
    case kPortSlow: return {"Port {part} of {place} runs at {figure} Gb/s, where like ports run at {reference}."};
    case kPortFlaps: return {"Port {part} of {place} lost its link between scrapes. Times: {figure}."};
    case kPortErrors: return {"Port {part} of {place} had {figure} new link errors."};
    case kDimmErrors: return {"The host memory of {place} has had uncorrectable errors on {part}: {figure}."};
    case kOutOfService: return {"{place} has been out of service since {part}."};
    case kPlannedOutOfService: return {"{place} is out of service, apparently on purpose."};
    case kGpusWithheld: return {"Kubernetes can allocate {figure} of the {reference} GPUs of {place}.", "The device plugin withholds GPUs that it finds unhealthy, and all of them when it is not running."};
    case kNodeNotReady: return {"Kubernetes reports {place} as not ready."};
    case kProgramErrors: return {"A program's own error, last on {place}: {part}.", "Times seen: {figure}. It says nothing against the node."};
    case kRemarks: return {"{place} logged {part}.", "Lines: {figure}."};
    case kRemarkStorm: return {"{place} logged a storm of {part}: {figure} lines."};
  }
  // clang-format on
  return {""};
}

}  // namespace

std::string Quotation(std::string_view text) {
  constexpr std::size_t kMostBytes = 400;
  return "\"" + Printable(text.substr(0, kMostBytes)) + (text.size() > kMostBytes ? "...\"" : "\"");
}

FindingWords Tell(const Finding& finding, const Condition& condition) {
  const auto number = [](double value) {
    return WithThousands(value, value < 100 && value != std::round(value) ? 1 : 0);
  };
  const auto fill = [&](const char* pattern) {
    return fmt::format(fmt::runtime(pattern), fmt::arg("place", PlaceOf(finding)),
                       fmt::arg("part", Printable(condition.part)), fmt::arg("figure", number(condition.figure)),
                       fmt::arg("reference", number(condition.reference)),
                       fmt::arg("duration", HowLong(finding, condition.reference)));
  };
  const AilmentWords wording = WordsFor(condition.ailment);
  FindingWords words{fill(wording.message), {fill(wording.note)}};
  if (!condition.quote.empty()) words.evidence.push_back("It says " + Quotation(condition.quote));
  if (finding.gpu.index && !finding.gpu.pci.empty())
    words.evidence.push_back("Its PCI address is " + finding.gpu.pci + ".");
  std::erase(words.evidence, "");
  return words;
}

}  // namespace gputriage::report
