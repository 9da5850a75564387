#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stragglers/operations/operation_type.h"

namespace gputriage::stragglers {

// One row of a trace in the format of Lin et al.
struct Operation {
  std::int64_t step = 0;
  double start_s = 0;
  double duration_s = 0;  // of communication, with the wait for peers
  std::int32_t dp_rank = 0;
  std::int32_t rank = -1;  // here and below, -1 where the trace does not say
  std::int32_t seq_id = 0;
  std::int32_t microbatch = -1;
  std::int16_t stage = 0;
  std::int16_t chunk = -1;        // within the stage
  std::int16_t model_chunk = -1;  // within the whole model
  OperationType type = OperationType::kForward;
};

struct OperationTrace {
  std::string name;                            // of the file, for messages
  std::vector<std::vector<Operation>> blocks;  // rows in any order; in pieces, so that a large trace is never copied
};

struct JobDescription {
  std::string path;  // for messages
  std::string name;
  std::optional<int> dp_size;
  std::optional<int> pp_size;
  std::optional<int> tp_size;
  std::optional<int> dsp_size;  // sequence or context parallel degree
  std::optional<int> vpp_size;
  std::optional<int> world_size;
};

}  // namespace gputriage::stragglers
