#pragma once

#include <vector>

#include "diagnose/evidence.h"
#include "ingest/input_files.h"

namespace gputriage::cli {

// Brings the job records into line with what the other evidence shows of who held which GPU, and says what changed.
void SettleHolders(const std::vector<ingest::InputFile>& files, diagnose::Evidence& evidence, Provenance& provenance);

// Warns of the jobs that were blamed for a fault only because they failed first.
void NoteDoubtfulBlame(const diagnose::Evidence& evidence, Provenance& provenance);

}  // namespace gputriage::cli
