#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <variant>
#include <vector>

#include "base/text.h"
#include "report/findings/symptom_words.h"

namespace gputriage::report {
namespace {

constexpr std::size_t kJobsListed = 3;
constexpr std::size_t kHostsListed = 8;

std::string DescribeIncident(const IncidentNote& incident) {
  const std::string when = incident.clock == LogClock::kUtc ? ToTheSecond(incident.time)
                           : incident.clock == LogClock::kUptime
                               ? FormatDuration(ToSeconds(incident.time)) + " after boot"
                               : "Undated";
  return fmt::format(
      "{}: {}{}{}.", when, DescribeChain(incident.codes),
      incident.devices > 1 ? fmt::format(", on {} devices", incident.devices) : "",
      incident.earlier_seat ? ", in " + PlaceOf(incident.earlier_seat->host, incident.earlier_seat->gpu) : "");
}

std::string DescribeKill(const KilledJobNote& job) {
  std::string text =
      fmt::format("Job {} ({}) failed {} after the error{}.", job.id, job.state,
                  FormatDuration(std::max(0.0, job.delay_s)), job.hung_first ? ", as a job does that hangs on it" : "");
  if (job.since == LostSince::kCheckpointLogged)
    text += fmt::format(" It lost the {} since the last checkpoint in its output.", FormatDuration(job.lost_s));
  if (job.since == LostSince::kCheckpointSeen)
    text += fmt::format(" It lost the {} since the last of its regular pauses, which are taken for checkpoints.",
                        FormatDuration(job.lost_s));
  if (job.since == LostSince::kCheckpointInterval) text += " It is taken to have lost half of --checkpoint-interval.";
  return text;
}

std::string DescribeMoves(const Finding& finding, const DeviceFault& fault) {
  std::vector<std::string> seats;
  seats.reserve(fault.earlier_seats.size());
  for (const Seat& seat : fault.earlier_seats) seats.push_back(PlaceOf(seat.host, seat.gpu));
  return fmt::format("The card{} was moved here from {}, so the fault {} the card and not the slot.",
                     finding.gpu.serial.empty() ? " " + finding.gpu.uuid : " with the serial " + finding.gpu.serial,
                     ListSome(seats), fault.latest_incidents.back().earlier_seat ? "may lie with" : "has followed");
}

// Of the absences that the fault explains.
std::string DescribeReturn(const Finding& finding) {
  if (finding.parts.empty() || std::holds_alternative<Condition>(finding.parts.front().symptom)) return "";
  const auto is_gone = [](const Finding& part) {
    const auto* absence = std::get_if<Absence>(&part.symptom);
    return !part.resolution && (absence == nullptr || !absence->has_returned);
  };
  const bool many = finding.parts.size() > 1;
  if (std::ranges::any_of(finding.parts, is_gone))
    return many ? fmt::format(" {} GPUs went, and are not all back.", finding.parts.size()) : " It has not come back.";
  const auto* absence = std::get_if<Absence>(&finding.parts.front().symptom);
  return absence == nullptr
             ? ""
             : fmt::format(" {} down for {}.", many ? Count(finding.parts.size(), "GPU") + " were" : "It was",
                           HowLong(finding, absence->duration_s));
}

}  // namespace

FindingWords Tell(const Finding& finding, const DeviceFault& fault) {
  const std::string place =
      fault.part == Part::kSwitch ? finding.host + " NVSwitch " + finding.gpu.pci
      : fault.address.empty()
          ? PlaceOf(finding)
          : finding.host + (fault.part == Part::kNetwork ? " adapter " : " PCIe port ") + fault.address;
  FindingWords words{
      fault.chance
          ? fmt::format("{} keeps failing: {} incidents, among them {} ({}).", place, fault.incident_count,
                        fault.code_name, fault.code)
          : fmt::format("{}: {} ({}){}.", place, fault.code_name, fault.code,
                        fault.incident_count > 1 ? fmt::format(", one of {} incidents", fault.incident_count) : "")};
  if (!fault.killed_jobs.empty())
    words.message += fmt::format(" It killed {}.", Count(fault.killed_jobs.size(), "job"));
  words.message += DescribeReturn(finding);
  std::vector<std::string>& evidence = words.evidence;
  if (!fault.earlier_seats.empty()) evidence.push_back(DescribeMoves(finding, fault));
  if (fault.chance) {
    evidence.push_back(
        fmt::format("Were all GPUs alike, the chance that any had so many would be {}.",
                    *fault.chance < 1e-6 ? "under one in a million" : "1 in " + WithThousands(1 / *fault.chance)));
  }
  for (const IncidentNote& incident : fault.latest_incidents) evidence.push_back(DescribeIncident(incident));
  if (fault.from_gauge)
    evidence.emplace_back(
        "The error comes from the exporter's Xid gauge, so its time is only as fine as the readings.");
  if (!fault.logged_text.empty())
    evidence.push_back(fmt::format("One {} line says {}", fault.code, Quoted(fault.logged_text)));
  for (std::size_t i = 0; i < std::min(fault.killed_jobs.size(), kJobsListed); ++i)
    evidence.push_back(DescribeKill(fault.killed_jobs[i]));
  if (finding.gpu_hours_lost && std::ranges::count(fault.killed_jobs, LostSince::kJobStart, &KilledJobNote::since) > 0)
    evidence.emplace_back(
        "Nothing shows a checkpoint, so the cost counts a killed job from its start. Give --checkpoint-interval to "
        "narrow it.");
  if (fault.peak_before_c && fault.usual_peak_c)
    evidence.push_back(fmt::format("In the 10 min before, it peaked at {:.0f} °C; its 95th percentile is {:.0f} °C.",
                                   *fault.peak_before_c, *fault.usual_peak_c));
  return words;
}

FindingWords Tell(const Finding& finding, const Absence& absence) {
  const std::string extent = fmt::format("for {}, {}", HowLong(finding, absence.duration_s, absence.episodes),
                                         absence.has_returned ? "and then came back" : "up to the end of the log");
  if (absence.driver_lost_it)
    return {PlaceOf(finding) + " has fallen off the bus or needs a reset.",
            {"The driver could not reach it at the last reading."}};
  if (absence.is_stale) {
    return {fmt::format("{} was dead {}.", PlaceOf(finding), extent),
            {"Its temperature, power and load stood still, as they do when the exporter goes on serving a lost GPU's "
             "last readings. They count for nothing."}};
  }
  return {fmt::format("{} gave no readings {}.", PlaceOf(finding), extent), {"The node's other GPUs kept reporting."}};
}

FindingWords Tell(const Finding& finding, const Shortage& shortage) {
  FindingWords words{
      fmt::format("{} has {} where its peers have {}.", finding.host, Count(shortage.gpus, "GPU"), shortage.usual_gpus),
      {fmt::format("{} with the same model reported {} GPUs.", Count(shortage.usual_hosts, "host"),
                   shortage.usual_gpus)}};
  if (shortage.may_be_smaller_type) words.evidence.emplace_back("It may be a smaller type of node.");
  for (const int index : shortage.skipped_indexes)
    words.evidence.push_back(fmt::format("GPU {} is not in the log.", index));
  return words;
}

FindingWords Tell(const Finding& finding, const FrozenReading& frozen) {
  const double low = frozen.witness_low;
  const double high = frozen.witness_high;
  const std::array<std::string, 4> witnesses = {
      fmt::format("Meanwhile its power moved between {:.0f} and {:.0f} W.", low, high),
      fmt::format("Meanwhile its utilisation moved between {:.0f} and {:.0f}%.", low, high),
      fmt::format("Meanwhile its temperature rose from {:.0f} to {:.0f} °C.", low, high),
      "It was under load, and at other times the reading varied."};
  return {fmt::format("{} {} a frozen {} reading: {:g} {} for {}.", PlaceOf(finding),
                      finding.resolution ? "had" : "has", frozen.of_power ? "power" : "temperature", frozen.value,
                      frozen.of_power ? "W" : "°C", HowLong(finding, frozen.duration_s)),
          {witnesses.at(static_cast<std::size_t>(frozen.witness))}};
}

FindingWords Tell(const Finding& finding, const LogGaps& gaps) {
  const std::string extent = fmt::format("{}, {} in all", Count(gaps.count, "gap"), FormatDuration(gaps.duration_s));
  FindingWords words{gaps.hosts.size() == 1
                         ? fmt::format("The log of {} has {}.", finding.host, extent)
                         : fmt::format("The logs of {} share {}.", Count(gaps.hosts.size(), "host"), extent)};
  for (const Interval& gap : gaps.longest) {
    words.evidence.push_back(fmt::format(
        "No readings for {} from {}{}.", FormatDuration(gap.DurationS()),
        finding.first_seen ? ToTheSecond(gap.from) : FormatDuration(ToSeconds(gap.from)) + " into the log",
        gaps.ends_in_one && gap.until == finding.last_seen ? ", when the log stops while the other hosts' go on" : ""));
  }
  if (gaps.hosts.size() > 1)
    words.evidence.push_back(fmt::format("The hosts are {}.", ListSome(gaps.hosts, kHostsListed)));
  return words;
}

FindingWords Tell(const Finding& /*finding*/, const StoredWords& failure) {
  return {failure.message, failure.evidence};
}

FindingWords Tell(const Finding& finding, const SilentDriver& driver) {
  return {
      fmt::format("The GPU driver of {} has not answered for {}.", finding.host, FormatDuration(driver.duration_s))};
}

}  // namespace gputriage::report
