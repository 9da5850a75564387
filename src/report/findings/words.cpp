#include "report/findings/words.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <variant>

#include "base/text.h"
#include "report/findings/symptom_words.h"

namespace gputriage::report {
namespace {

constexpr std::size_t kPartsTold = 8;
constexpr std::size_t kJobsTold = 3;

// In the order of Resolution.
constexpr std::array kResolutions = {"This is over: the GPU came back.",
                                     "This is over: another card has taken its slot.",
                                     "This is over: the power limit has been restored.",
                                     "This is over: it has long since run well under a like load.",
                                     "This is over: the node has restarted, and the error has not come back.",
                                     "This is over: the reading has moved since.",
                                     "This is over: the log resumed.",
                                     "This is over: the job has ended.",
                                     "This is over: the job went back to work.",
                                     "This is over: the node is back in service.",
                                     "This is over: the evidence has long gone on without it.",
                                     "This is over: a later line of the log says so."};

void AddParts(const Finding& finding, std::vector<std::string>& evidence) {
  const bool stands_for_many = std::holds_alternative<NodeWide>(finding.symptom) || finding.kind == Kind::kHotRack ||
                               std::holds_alternative<Waste>(finding.symptom);
  for (std::size_t i = 0; i < std::min(finding.parts.size(), finding.owner ? kJobsTold : kPartsTold); ++i) {
    const Finding& part = finding.parts[i];
    const bool is_quoted = i == 0 && finding.kind == Kind::kSlowWorker;  // by its message
    // The figures of throttling already hold its low clock and its temperature.
    const bool is_implied =
        !stands_for_many && !is_quoted && (part.severity == Severity::kInfo || part.kind == Kind::kLowThermalMargin);
    if (!is_quoted && !is_implied) evidence.push_back(TellSymptom(part).message);
  }
  if (finding.parts.empty() ||
      !(std::holds_alternative<NodeWide>(finding.symptom) || finding.kind == Kind::kSlowWorker))
    return;
  const Finding& worst = finding.parts.front();
  for (const std::string& line : TellSymptom(worst).evidence)
    evidence.push_back(stands_for_many ? worst.gpu.Label() + ": " + line : line);
}

void AddCostNotes(const Finding& finding, std::vector<std::string>& evidence) {
  const auto by_clock = [](const Claim& claim) { return claim.line == LedgerLine::kSlowed && !claim.is_traced; };
  if (finding.gpu_hours_lost && std::ranges::any_of(finding.claims, by_clock) && finding.kind != Kind::kSlowWorker) {
    evidence.emplace_back(
        finding.others_wait
            ? "The cost assumes that work follows the SM clock. It includes the other GPUs of its job, which "
              "pause with it and so wait for it."
            : "The cost assumes that work follows the SM clock. Nothing shows that other GPUs waited for it.");
  }
  if (finding.gpu_hours_lost && finding.kind == Kind::kMissingGpu && finding.basis != Basis::kMeasured)
    evidence.emplace_back("The cost is the time without readings; it is not lost if only the collector failed.");
}

}  // namespace

FindingWords TellSymptom(const Finding& finding) {
  return std::visit([&](const auto& symptom) { return Tell(finding, symptom); }, finding.symptom);
}

FindingWords WordsOf(const Finding& finding) {
  FindingWords words = TellSymptom(finding);
  for (const Finding& other : finding.coinciding)
    words.evidence.push_back(fmt::format("At that time, on {}: {}", other.host, TellSymptom(other).message));
  AddParts(finding, words.evidence);
  AddCostNotes(finding, words.evidence);
  if (finding.silence) {
    const Silence& silence = *finding.silence;
    words.evidence.insert(
        words.evidence.begin(),
        fmt::format("{}{}: {}", silence.is_outgrown ? "It has grown worse since it was silenced" : "It is silenced",
                    silence.until && !silence.is_outgrown ? " until " + ToTheSecond(*silence.until) : "",
                    Quotation(silence.reason)));
  }
  if (finding.resolution)
    words.evidence.insert(words.evidence.begin(), kResolutions.at(static_cast<std::size_t>(*finding.resolution)));
  return words;
}

std::string PlaceOf(const std::string& host, const GpuIdentity& gpu) {
  if (!gpu.index && gpu.pci.empty() && gpu.uuid.empty()) return host;
  return host.empty() ? gpu.Label() : host + " " + gpu.Label();
}

std::string CauseOf(const Finding& finding) {
  return finding.stated_cause.empty() ? std::string(Name(finding.cause)) : finding.stated_cause;
}

std::string DescribeChain(const std::vector<std::string>& codes) { return ListSome(codes, 5); }

std::string Percent(double share) {
  return share > 0 && share < 0.001 ? "under 0.1%" : fmt::format("{:.{}f}%", share * 100, share < 0.1 ? 1 : 0);
}

std::string HowLong(const Finding& finding, double duration_s, std::size_t episodes) {
  const std::string length = finding.is_timed ? FormatDuration(duration_s)
                                              : Count(static_cast<std::size_t>(std::llround(duration_s)), "reading");
  return episodes > 1 ? fmt::format("{} in {}", length, Count(episodes, "episode")) : length;
}

std::string ToTheSecond(TimeNs time) { return FormatIsoTime(time - time % kNsPerSecond); }

}  // namespace gputriage::report
