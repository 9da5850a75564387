#include "energy/serving/calibration/measurement_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "io/joined_tables.h"
#include "io/number.h"
#include "io/table.h"
#include "io/toml_config.h"

namespace gputriage::serving {
namespace {

using Header = std::vector<std::string>;
using Column = std::optional<std::size_t>;

// BEAM's serving tables record no lengths; these are its script's.
constexpr double kAssumedPromptTokens = 1050;
constexpr double kAssumedOutputTokens = 150;
constexpr double kMostSequences = 256;

struct ReadingColumn {
  std::size_t column;
  Figure figure;
  double unit;
  double quantile;
};

struct Columns {
  explicit Columns(const Header& header)
      : clock(io::FindColumn(header, {"clock_mhz", "clock", "freq"})),
        tp(io::FindColumn(header, {"tp"})),
        pp(io::FindColumn(header, {"pp"})),
        tokens(io::FindColumn(header, {"batch_tokens", "batch_size"})),
        sequences(io::FindColumn(header, {"sequences", "decode_tokens"})),
        context(io::FindColumn(header, {"context_tokens", "total_ctx_len"})),
        valid(io::FindColumn(header, {"valid"})),
        rate(io::FindColumn(header, {"requests_per_s", "rps"})),
        token_rate(io::FindColumn(header, {"tps"})),
        prompt(io::FindColumn(header, {"prompt_tokens", "input_len"})),
        output(io::FindColumn(header, {"output_tokens", "output_len"})),
        budget(io::FindColumn(header, {"max_num_batched_tokens"})) {}

  Column clock, tp, pp, tokens, sequences, context, valid, rate, token_rate, prompt, output, budget;

  Experiment Kind() const {
    return rate || token_rate ? Experiment::kServing : tokens ? Experiment::kIteration : Experiment::kPrefill;
  }
};

std::vector<ReadingColumn> FindReadings(const Header& header, const Columns& columns) {
  std::vector<ReadingColumn> found;
  const auto add = [&](const std::vector<std::string_view>& names, Figure figure, double unit, double quantile = 0) {
    const Column column = io::FindColumn(header, names);
    if (column && std::ranges::find(found, figure, &ReadingColumn::figure) == found.end())
      found.push_back({*column, figure, unit, quantile});
  };
  if (columns.Kind() == Experiment::kIteration) {
    add({"time_s", "time_taken"}, Figure::kIterationTime, 1);
    add({"time_ms"}, Figure::kIterationTime, 1e-3);
    add({"energy_j"}, Figure::kIterationEnergy, 1);
    add({"energy_mj", "energy_consumption"}, Figure::kIterationEnergy, 1e-3);
    return found;
  }
  add({"power_w", "power", "gpu_power"}, Figure::kPower, 1);
  if (columns.Kind() == Experiment::kPrefill) return found;
  add({"ttft_p99_s"}, Figure::kTtft, 1, 0.99);
  add({"ttft_p99_ms"}, Figure::kTtft, 1e-3, 0.99);
  add({"ttft_p99"}, Figure::kTtft, columns.token_rate ? 1e-3 : 1, 0.99);
  add({"tpot_p99_s", "tpot_p99"}, Figure::kTpot, 1, 0.99);
  add({"tpot_p99_ms"}, Figure::kTpot, 1e-3, 0.99);
  add({"tbt_p90"}, Figure::kTokenGap, 1e-3, 0.9);
  return found;
}

bool IsHeader(const Header& header) {
  const Columns columns(header);
  if (columns.Kind() == Experiment::kPrefill && !columns.prompt) return false;
  if (columns.rate && !(columns.prompt && columns.output)) return false;
  return columns.clock && !FindReadings(header, columns).empty();
}

// Takes the cells of one row, and remembers whether any was unusable.
class Row {
 public:
  explicit Row(const io::TableReader& table) : table_(table) {}

  double Number(Column column, io::Range range, double absent = 0) {
    if (!column) return absent;
    const auto number = table_.Number(*column);
    if (number && *number >= range.low && *number <= range.high) return *number;
    problem_ = number ? "a value out of range" : "not a number";
    return range.low;
  }
  int GpuCount(Column column) {
    const double count = Number(column, {1, 1024});
    if (count != std::floor(count)) problem_ = "a value out of range";
    return static_cast<int>(count);
  }
  std::string_view Problem() const { return problem_; }

 private:
  const io::TableReader& table_;
  std::string_view problem_;
};

Measurement ReadSetting(Row& row, const Columns& columns) {
  Measurement point{.experiment = columns.Kind(),
                    .tp = row.GpuCount(columns.tp),
                    .pp = row.GpuCount(columns.pp),
                    .clock_mhz = row.Number(columns.clock, {50, 10000})};
  if (point.experiment == Experiment::kIteration) {
    const double tokens = row.Number(columns.tokens, {1, 1e6});
    point.batch = {tokens, row.Number(columns.context, {0, 1e9}),
                   std::min(tokens, row.Number(columns.sequences, {0, 1e6}, kMostSequences))};
  } else if (point.experiment == Experiment::kPrefill) {
    point.batch.tokens = row.Number(columns.prompt, {0, 1e6});
  } else {
    OfferedLoad& load = point.load;
    load.prompt_tokens = row.Number(columns.prompt, {1, 1e6}, kAssumedPromptTokens);
    load.output_tokens = row.Number(columns.output, {1, 1e6}, kAssumedOutputTokens);
    load.token_budget = static_cast<std::uint32_t>(row.Number(columns.budget, {16, 1e7}));
    load.requests_per_s = columns.rate ? row.Number(columns.rate, {1e-4, 1e5})
                                       : row.Number(columns.token_rate, {1, 1e8}) / load.prompt_tokens;
  }
  return point;
}

void StateAssumptions(io::Input& input, const Columns& columns) {
  if (columns.Kind() == Experiment::kIteration) {
    if (!columns.context) input.Assume("With no context_tokens column, the batches are taken to have no context.");
    if (!columns.sequences)
      input.Assume(
          fmt::format("With no sequences column, up to {} of a batch's tokens are taken to decode.", kMostSequences));
  }
  if (columns.Kind() != Experiment::kServing) return;
  input.Assume("Requests are taken to arrive at random (Poisson) and to be of equal length.");
  if (!columns.prompt) input.Assume(fmt::format("Prompts are taken to have {} tokens.", kAssumedPromptTokens));
  if (!columns.output) input.Assume(fmt::format("Outputs are taken to have {} tokens.", kAssumedOutputTokens));
}

}  // namespace

bool IsMeasurementTable(std::string_view head, const io::ReadOptions& options) {
  return io::DetectTable(head, IsHeader, options.columns).has_value();
}

std::vector<Measurement> ReadMeasurementTable(io::Input& input) {
  const io::TableLayout layout =
      io::RequireTable(input, IsHeader, "A sweep needs clock_mhz, batch_tokens, time_ms and energy_j.");
  const Columns columns(layout.header);
  const auto readings = FindReadings(layout.header, columns);
  StateAssumptions(input, columns);

  std::vector<Measurement> points;
  io::WarnOfOverlap(input, layout);
  for (io::TableReader table(input, layout); table.Next();) {
    if (columns.valid && (table.Number(*columns.valid) == 0 || EqualsIgnoreCase(table.Cell(*columns.valid), "false"))) {
      input.Assume("Rows that the file marks as not valid are left out.");
      continue;
    }
    Row row(table);
    Measurement point = ReadSetting(row, columns);
    for (const auto& [column, figure, unit, quantile] : readings) {
      if (!io::IsMissingCell(table.Cell(column)))
        point.readings.push_back({figure, unit * row.Number(column, {1e-9, 1e9}), quantile});
    }
    if (!row.Problem().empty() || point.readings.empty()) {
      table.Skip(row.Problem().empty() ? "nothing measured" : row.Problem());
      continue;
    }
    points.push_back(std::move(point));
    input.CountRecords();
  }
  return points;
}

}  // namespace gputriage::serving
