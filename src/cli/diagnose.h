#pragma once

#include "base/input_record.h"
#include "cli/command.h"
#include "diagnose/evidence.h"

namespace gputriage::cli {

// A command's own flags, and then those that ReadEvidence reads.
std::vector<FlagGroup> WithEvidenceFlags(std::vector<FlagGroup> own);

// Nothing where --shard had it write a shard instead.
std::optional<diagnose::Evidence> ReadEvidence(const Arguments& arguments, bool with_charts, Provenance& provenance);

// An age asks about the present, which logs that stopped a while ago cannot answer. Warns of those.
bool IsStale(const Arguments& arguments, const telemetry::Fleet& fleet, Provenance& provenance);

// Diagnoses the operands and presents the result, with `preface` after the verdict. Returns the exit status.
int DiagnoseAndPresent(const Arguments& arguments, const std::vector<std::string>& preface);

}  // namespace gputriage::cli
