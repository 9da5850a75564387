#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "io/json.h"
#include "io/json_array_reader.h"
#include "sources/slurm/job_rows.h"

namespace gputriage::sources {
namespace {

// From 23.02 a number may be {"set": true, "infinite": false, "number": 5}. Before, an unset one may be NO_VAL.
std::optional<std::int64_t> SlurmNumber(io::JsonValue value) {
  constexpr double kNoValue = 0xfffffffe;
  if (value.Member("set").Boolean() == false || value.Member("infinite").Boolean() == true) return std::nullopt;
  // A data frame writes 5 as 5.0.
  const double number = (value.Member("number").Exists() ? value.Member("number") : value).Number().value_or(-1);
  return number >= 0 && number < kNoValue ? std::optional(static_cast<std::int64_t>(number)) : std::nullopt;
}

std::string SlurmText(io::JsonValue value) {
  if (const auto text = value.String()) return std::string(*text);
  const auto number = SlurmNumber(value);
  return number ? std::to_string(*number) : "";
}

std::string EpochCell(io::JsonValue value) { return SlurmNumber(value) > 0 ? SlurmText(value) : ""; }

// From 23.11 a list: the base state, and then flags. sacct prints some of those in its place.
std::string StateCell(io::JsonValue state) {
  std::string name = SlurmText(state.Item(0).Exists() ? state.Item(0) : state);
  state.ForEachItem([&](io::JsonValue flag) {
    const std::string text = SlurmText(flag);
    if (text == "REQUEUED" || text == "RESIZING" || text == "REVOKED") name = text;
  });
  return name;
}

std::string ExitCell(io::JsonValue exit) {
  const io::JsonValue signal = exit.Member("signal");
  const auto number = SlurmNumber(signal.Member("id").Exists() ? signal.Member("id") : signal.Member("signal_id"));
  const bool signalled = StateCell(exit.Member("status")) == "SIGNALED";
  return fmt::format("{}:{}", signalled ? 0 : SlurmNumber(exit.Member("return_code")).value_or(0),
                     signalled ? number.value_or(1) : 0);
}

std::string TresCell(io::JsonValue list) {
  std::vector<std::string> entries;
  list.ForEachItem([&](io::JsonValue tres) {
    const std::string name = SlurmText(tres.Member("name"));
    entries.push_back(SlurmText(tres.Member("type")) + (name.empty() ? "" : "/" + name) + "=" +
                      SlurmText(tres.Member("count")));
  });
  return Join(entries, ",");
}

// As sacct's JobID spells it.
std::string IdCell(io::JsonValue job) {
  const io::JsonValue array = job.Member("array");
  const io::JsonValue het = job.Member("het");
  if (const auto parent = SlurmNumber(array.Member("job_id")); parent > 0) {
    if (const auto task = SlurmNumber(array.Member("task_id"))) return fmt::format("{}_{}", *parent, *task);
    const std::string tasks = SlurmText(array.Member("task"));
    if (!tasks.empty() && !Contains(tasks, ".")) return fmt::format("{}_[{}]", *parent, tasks);
  }
  const auto leader = SlurmNumber(het.Member("job_id"));
  const auto offset = SlurmNumber(het.Member("job_offset"));
  return leader > 0 && offset ? fmt::format("{}+{}", *leader, *offset) : SlurmText(job.Member("job_id"));
}

// A row for each job, and then one for each of its steps.
class JsonJobRows final : public NamedRows {
 public:
  explicit JsonJobRows(io::Input& input)
      : NamedRows({"jobid", "jobname", "state", "exitcode", "start", "end", "elapsedraw", "jobidraw", "submit",
                   "derivedexitcode", "nodelist", "failednode", "alloctres", "user", "account", "partition", "cluster",
                   "admincomment"}),
        input_(input),
        reader_(input, {"jobs"}) {}

  bool Next() override {
    for (++row_; row_ >= rows_.size(); row_ = 0) {
      if (!NextElement()) return false;
      MakeRows(parser_.Parse(element_));
    }
    return true;
  }
  // Counting lines for every row would take time in the square of a batch's size.
  std::uint64_t LineNumber() const override { return 0; }
  void Skip(std::string_view reason) override { input_.Skip(reason, batch_.LineOf(element_), element_); }

 private:
  using Row = std::array<std::string, 18>;

  std::string_view CellAt(std::size_t column) const override { return rows_[row_][column]; }

  bool NextElement() {
    while (next_element_ >= batch_.elements.size()) {
      if (!in_document_ && !reader_.NextDocument()) return false;
      in_document_ = reader_.Next(batch_);
      next_element_ = 0;
      if (!in_document_) batch_.elements.clear();
    }
    element_ = batch_.elements[next_element_++];
    return true;
  }

  void MakeRows(io::JsonValue job) {
    const std::string id = IdCell(job);
    const io::JsonValue time = job.Member("time");
    const std::string user = SlurmText(job.Member("user"));
    rows_.assign(
        1, {id, SlurmText(job.Member("name")), StateCell(job.Member("state").Member("current")),
            ExitCell(job.Member("exit_code")), EpochCell(time.Member("start")), EpochCell(time.Member("end")),
            SlurmText(time.Member("elapsed")), SlurmText(job.Member("job_id")), EpochCell(time.Member("submission")),
            ExitCell(job.Member("derived_exit_code")), SlurmText(job.Member("nodes")),
            SlurmText(job.Member("failed_node")), TresCell(job.Member("tres").Member("allocated")),
            user.empty() ? SlurmText(job.Member("association").Member("user")) : user, SlurmText(job.Member("account")),
            SlurmText(job.Member("partition")), SlurmText(job.Member("cluster")),
            SlurmText(job.Member("comment").Member("administrator"))});
    job.Member("steps").ForEachItem([&](io::JsonValue step) {
      const io::JsonValue span = step.Member("time");
      rows_.push_back({id + ".step", SlurmText(step.Member("step").Member("name")), StateCell(step.Member("state")),
                       ExitCell(step.Member("exit_code")), EpochCell(span.Member("start")),
                       EpochCell(span.Member("end")), SlurmText(span.Member("elapsed"))});
    });
  }

  io::Input& input_;
  io::JsonArrayReader reader_;
  io::JsonBatch batch_;
  io::JsonParser parser_;
  bool in_document_ = false;
  std::size_t next_element_ = 0;
  std::string_view element_;
  std::vector<Row> rows_;
  std::size_t row_ = 0;
};

}  // namespace

// squeue and scontrol also list "jobs", under other keys.
bool IsSacctJson(std::string_view head, const io::ReadOptions& /*options*/) {
  if (!Trim(head).starts_with('{') || !Contains(head, "\"jobs\"") || Contains(head, "\"job_state\"")) return false;
  return Contains(head, "\"allocation_nodes\"") || Contains(head, "Slurm OpenAPI DB") || Contains(head, "\"sacct\"") ||
         (Contains(head, "\"job_id\"") && Contains(head, "\"submission\""));
}

SacctExport ReadSacctJson(io::Input& input) {
  JsonJobRows rows(input);
  SacctExport jobs = ReadJobRows(input, rows, JobSource::kAccounting);
  jobs.zone = ZoneBasis::kWritten;
  return jobs;
}

}  // namespace gputriage::sources
