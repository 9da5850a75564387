#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/evidence.h"

namespace gputriage::diagnose {

// A job's output beside its record, if there is one.
class JobAccount {
 public:
  JobAccount(const JobOutput& output, const JobTable& table, std::optional<std::uint32_t> run);

  const JobOutput& Output() const { return *output_; }
  const Allocation* Record() const { return run_ ? &table_->jobs[*run_] : nullptr; }
  std::optional<std::uint32_t> Run() const { return run_; }
  // By its record, or else by its lines.
  std::vector<std::string> Hosts() const;
  const std::string& HostOfNode(std::size_t place) const { return table_->hosts[Record()->nodes[place]]; }
  // A time that the output prints, on the clock of the other evidence. Nothing where it does not fit the record.
  std::optional<TimeNs> Dated(std::optional<TimeNs> printed) const;
  // When it wrote its last checkpoint, for a job that stopped working at `stopped`.
  std::optional<TimeNs> LastCheckpoint(TimeNs stopped) const;

  // A finding about this job.
  Finding Start(Kind kind) const;
  // Claims a share of the job's GPUs. Without a record or a time, it prices `duration_s` by the job's ranks.
  void Charge(LedgerLine line, std::optional<TimeNs> until, double duration_s, double share, Finding& finding) const;

 private:
  const JobOutput* output_;
  const JobTable* table_;
  std::optional<std::uint32_t> run_;
  std::optional<TimeNs> shift_ns_;
};

}  // namespace gputriage::diagnose
