#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/records.h"
#include "telemetry/slots.h"

namespace gputriage::ledger {

// One run's share of one machine.
struct Stay {
  std::uint32_t run = 0;
  Interval when;
  std::uint32_t gpus = 0;
  double card_share = 1;              // that each of them is
  std::vector<const HeldGpu*> seats;  // where a record or a label names them
};

// A host, with all that each source says of it.
struct Machine {
  std::string name;        // as the telemetry spells it, where it has the host
  std::string slurm_name;  // empty unless Slurm's records have it
  std::string rack;
  std::string_view model;    // by the inventory
  bool has_records = false;  // a scheduler's records would show any job of it
  bool in_kubernetes = false;
  const telemetry::HostDigest* digest = nullptr;
  const HostLog* log = nullptr;
  telemetry::Slots slots;        // those that the telemetry shows
  std::uint32_t slot_count = 0;  // with those that it lacks; 0 for a machine that is not in the ledger
  bool size_is_least = false;    // only its jobs show its size
  std::vector<Stay> stays;       // by start
  std::vector<const Outage*> outages;

  bool HasDatedTelemetry() const { return digest != nullptr && digest->gpus.clock == telemetry::Clock::kUtc; }
  const telemetry::Track& Track() const { return digest->gpus; }
  // The number, in the track, of the card or else of the slot's latest card.
  std::optional<std::uint32_t> FindGpu(const GpuIdentity& gpu) const;
};

// Where all sources meet. It points into them.
class Cluster {
 public:
  Cluster() = default;
  Cluster(const telemetry::Fleet& fleet, const FaultRecords& records);

  // Under a short or a full name. Nothing where there is no such host, or a short name fits several.
  std::optional<std::uint32_t> Find(std::string_view host) const;
  const Machine* Named(std::string_view host) const;
  // Of a host of the job table.
  std::uint32_t MachineOfNode(std::uint32_t node) const { return of_nodes_[node]; }

  // For a GPU that the machine's telemetry lacks. Returns the slot, which goes to the jobs that held more than was
  // seen.
  std::uint32_t AddSlot(std::uint32_t machine);
  // How many of a run's GPUs have no slot, so that the ledger cannot book them.
  std::uint32_t GpusWithoutSlot(std::uint32_t run) const;

  struct Place {
    std::uint32_t machine = 0;
    std::uint32_t device = 0;
  };
  // Where the telemetry last saw this card.
  std::optional<Place> FindCard(const GpuIdentity& gpu) const;

  std::vector<Machine> machines;  // the fleet's hosts first, in its order
  std::optional<Interval> telemetry_span;
  std::optional<Interval> jobs_span;

 private:
  std::uint32_t Add(const std::string& host);
  void AddCards(std::uint32_t machine);
  void AddStays(const JobTable& table);
  void AddRun(const Allocation& job, std::uint32_t run, const Interval& when, const JobTable& table);

  std::multimap<std::string, std::uint32_t> by_short_name_;
  std::vector<std::uint32_t> of_nodes_;
  std::map<std::uint32_t, std::uint32_t> without_slot_;  // GPUs by run
  std::unordered_map<std::string_view, Place> cards_;    // by UUID and by serial
};

// In cards.
std::uint32_t MostHeldAtOnce(const std::vector<Stay>& stays);

// No scheduler's record has it.
bool IsFromLabels(const Allocation& job);

// Nothing for a job that never started, or whose length is unknown.
std::optional<Interval> RunOf(const Allocation& job);

}  // namespace gputriage::ledger
