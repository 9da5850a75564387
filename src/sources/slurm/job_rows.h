#pragma once

#include "sources/slurm/listing.h"
#include "sources/slurm/sacct.h"

namespace gputriage::sources {

// Reads jobs and steps from rows that are named and spelled as sacct's, so that every layout gets the same care.
// A column "gresdetail" may hold what ReadGresDetail takes.
SacctExport ReadJobRows(io::Input& input, NamedRows& rows, JobSource source);

}  // namespace gputriage::sources
