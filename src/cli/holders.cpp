#include "cli/holders.h"

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/text.h"
#include "diagnose/jobs/gpu_numbers.h"
#include "diagnose/jobs/labelled_jobs.h"
#include "diagnose/jobs/slices.h"
#include "diagnose/jobs/slurm_pods.h"
#include "ingest/minor_numbers.h"

namespace gputriage::cli {
namespace {

void NoteAbout(const std::vector<std::string>& subjects, std::string_view sentence, std::vector<std::string>& notes) {
  if (!subjects.empty()) notes.push_back(fmt::format("{}: {}", Printable(ListSome(subjects)), sentence));
}

}  // namespace

void SettleHolders(const std::vector<ingest::InputFile>& files, diagnose::Evidence& evidence, Provenance& provenance) {
  const telemetry::Fleet& fleet = evidence.fleet;
  FaultRecords& records = evidence.records;
  // Records show some such pods, and labels the others.
  std::vector<std::string> pods = diagnose::UnwrapSlurmPods(fleet, records);
  diagnose::AddLabelledJobs(fleet, records);
  std::ranges::move(diagnose::UnwrapSlurmPods(fleet, records), std::back_inserter(pods));
  NoteAbout(pods, "Slurm runs in such a pod, so its GPUs are booked to Slurm's jobs.", provenance.assumptions);
  NoteAbout(diagnose::SizeSlices(fleet, records),
            "Its jobs hold more GPUs than it has cards, as with MIG slices of unknown size, so they give no GPU-hours. "
            "Add the slices' types to AccountingStorageTRES.",
            provenance.warnings);
  if (fleet.empty() || !diagnose::HasGpuNumbers(records.jobs)) return;
  const diagnose::Renumbering found = diagnose::SettleGpuNumbers(fleet, ingest::ReadMinorNumbers(files), records);
  NoteAbout(found.by_minor, "Slurm's GPU numbers are taken to be those of the device files, as the jobs' load shows.",
            provenance.assumptions);
  NoteAbout(found.set_aside,
            "Slurm may number its GPUs in another order than nvidia-smi, so jobs are matched to them by their load. "
            "The shipped prolog names them by UUID.",
            provenance.warnings);
}

void NoteDoubtfulBlame(const diagnose::Evidence& evidence, Provenance& provenance) {
  const std::vector<Allocation>& jobs = evidence.records.jobs.jobs;
  std::vector<std::string> pairs;
  for (const faults::KilledJob& killed : evidence.faults.killed_jobs) {
    if (killed.rival) pairs.push_back(fmt::format("Job {} (or {})", jobs[killed.job].id, jobs[*killed.rival].id));
  }
  NoteAbout(pairs,
            "Neighbours failed together, and nothing shows which held the faulty GPU. Only the nearest in time is "
            "counted as killed.",
            provenance.warnings);
}

}  // namespace gputriage::cli
