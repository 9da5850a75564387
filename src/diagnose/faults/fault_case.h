#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "diagnose/evidence.h"

namespace gputriage::diagnose {

// A faulty device while its finding is put together.
struct FaultCase {
  Finding finding;
  const faults::FaultyDevice* faulty = nullptr;
  const faults::Incident* worst = nullptr;  // the gravest that may still stand
  std::optional<TimeNs> last_error;         // where the worst is dated
  std::vector<const faults::KilledJob*> killed;

  // What has happened since.
  bool is_replaced = false;
  bool is_gone = false;
  bool came_back = false;
  bool host_lacks_a_gpu = false;
  double worked_s = 0;
  double logged_s = 0;

  DeviceFault& Facts() { return std::get<DeviceFault>(finding.symptom); }

  // The card was seen in another slot after its last incident.
  void MoveTo(const Seat& seat) {
    const Seat old{std::exchange(finding.host, seat.host), std::exchange(finding.gpu, seat.gpu)};
    finding.gpu.Complete({.serial = old.gpu.serial});
    Facts().earlier_seats.push_back(old);
    for (IncidentNote& note : Facts().latest_incidents) note.earlier_seat = note.earlier_seat.value_or(old);
  }
};

// Follows each card in the telemetry, and takes over from `findings` the absences that its faults explain.
void FollowInTelemetry(const Evidence& evidence, const ledger::Cluster& cluster, std::vector<FaultCase>& cases,
                       std::vector<Finding>& findings);

// Claims the work that the killed jobs lost, and the time for which the kernel log shows the GPU gone.
void ClaimLosses(const Evidence& evidence, const ledger::Cluster& cluster, FaultCase& fault);

// Sets the state, the severity and the remedy.
void JudgeFault(const faults::FaultStudy& study, FaultCase& fault);

}  // namespace gputriage::diagnose
