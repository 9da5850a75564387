#include <algorithm>
#include <array>

#include "base/text.h"
#include "io/line_reader.h"
#include "sources/slurm/job_fields.h"
#include "sources/slurm/job_rows.h"

namespace gputriage::sources {
namespace {

bool BeginsJob(std::string_view line) {
  line = Trim(line);
  return line.starts_with("JobId=") && line.size() > 6 && IsDigit(line[6]);
}

// The word after the first " KEY=". Free text that could hold a key comes after those that we ask for.
std::string_view ValueOf(std::string_view record, std::string_view spaced_key) {
  const std::size_t at = record.find(spaced_key);
  if (at == std::string_view::npos) return {};
  record.remove_prefix(at + spaced_key.size());
  const std::string_view value = TakeUpTo(record, ' ');
  return value == "(null)" ? std::string_view() : value;
}

// A job's name comes first and may hold anything, so its end is found from the fields that follow.
std::size_t FindUser(std::string_view record) {
  return record.rfind(" UserId=", record.rfind(" GroupId=", record.find(" MCS_label=")));
}

std::string GresDetailOf(std::string_view record) {
  std::string detail;
  std::string_view nodes;
  for (std::string_view word : SplitWords(record.substr(0, record.find(" MinCPUsNode=")))) {
    const std::string_view key = TakeUpTo(word, '=');
    if (key == "Nodes") nodes = word;
    if ((key == "GRES" || key == "GRES_IDX") && !nodes.empty()) detail.append(nodes).append(" ").append(word) += ' ';
  }
  return detail;
}

// A row for each sight of a job that has started.
class ScontrolRows final : public NamedRows {
 public:
  explicit ScontrolRows(io::Input& input)
      : NamedRows({"jobid", "jobidraw", "jobname", "state", "exitcode", "submit", "start", "end", "elapsed", "nodelist",
                   "alloctres", "user", "account", "partition", "restarts", "admincomment", "gresdetail"}),
        input_(input),
        lines_(input) {}

  bool Next() override {
    while (NextRecord()) {
      const std::size_t user = FindUser(record_);
      if (user == std::string::npos || !Contains(record_, " NumNodes=")) {
        Skip("job cut short");
      } else if (MakeRow(std::string_view(record_).substr(0, user), std::string_view(record_).substr(user))) {
        return true;
      } else {
        input_.CountRecords();
      }
    }
    return false;
  }
  std::uint64_t LineNumber() const override { return record_line_; }
  void Skip(std::string_view reason) override { input_.Skip(reason, record_line_, record_); }

 private:
  std::string_view CellAt(std::size_t column) const override { return row_[column]; }

  // Joins a job's lines, as -o does. Text between dumps, such as a date, does no harm at a record's end.
  bool NextRecord() {
    constexpr std::size_t kMostBytes = std::size_t{16} << 20;
    record_.clear();
    while (line_waits_ || lines_.Next(line_)) {
      line_waits_ = BeginsJob(line_) && !record_.empty();
      if (line_waits_) break;
      if (record_.empty() && !BeginsJob(line_)) continue;
      if (record_.empty()) record_line_ = lines_.LineNumber();
      if (record_.size() < kMostBytes) record_.append(" ").append(Trim(line_));
    }
    return !record_.empty();
  }

  bool MakeRow(std::string_view title, std::string_view fields) {
    const auto field = [&](std::string_view key) { return std::string(ValueOf(fields, key)); };
    std::string state = field(" JobState=");
    const std::string end = field(" EndTime=");
    // The times of a job that waits, or is being requeued, are not those of a run.
    if (state == "PENDING" || state.starts_with("REQUEUE") || state == "SPECIAL_EXIT" || state == "RESV_DEL_HOLD" ||
        (state == "COMPLETING" && (end == "Unknown" || field(" RunTime=") == "00:00:00")))
      return false;
    if (state == "COMPLETING" || state == "STAGE_OUT") state = kEndedState;
    if (state == "CONFIGURING" || state == "SIGNALING" || state == "STOPPED" || state == "RESIZING") state = "RUNNING";
    const bool runs = state == "RUNNING" || state == "SUSPENDED";  // its EndTime is then its time limit

    const std::size_t name_at = std::min(title.find(" JobName="), title.size());
    const std::string name(title.substr(std::min(name_at + 9, title.size())));
    const auto number = [&](std::string_view key) { return std::string(ValueOf(title.substr(0, name_at), key)); };
    std::string id = number(" JobId=");
    if (AllDigits(number(" ArrayTaskId="))) id = number(" ArrayJobId=") + "_" + number(" ArrayTaskId=");
    if (AllDigits(number(" HetJobOffset="))) id = number(" HetJobId=") + "+" + number(" HetJobOffset=");
    const std::string_view user = fields.substr(8, fields.find(" GroupId=") - 8);
    row_ = {id,
            number(" JobId="),
            name,
            state,
            field(" ExitCode="),
            field(" SubmitTime="),
            field(" StartTime="),
            runs ? "" : end,
            field(" RunTime="),
            field(" NodeList="),
            field(Contains(fields, " AllocTRES=") ? " AllocTRES=" : " TRES="),
            std::string(user.substr(0, user.rfind('('))),
            field(" Account="),
            field(" Partition="),
            field(" Restarts="),
            field(" AdminComment="),
            GresDetailOf(fields)};
    return true;
  }

  io::Input& input_;
  io::LineReader lines_;
  std::string_view line_;
  bool line_waits_ = false;
  std::string record_;
  std::uint64_t record_line_ = 0;
  std::array<std::string, 17> row_;
};

}  // namespace

// Job-completion logs have JobId= and JobState= too, but no RunTime=.
bool IsScontrolJobs(std::string_view head, const io::ReadOptions& /*options*/) {
  if (!Contains(head, "JobState=") || !Contains(head, "RunTime=")) return false;
  // Far down, it is quoted by a job's own output or a log.
  constexpr int kMostTitleLines = 50;
  for (int line = 0; line < kMostTitleLines && !head.empty(); ++line) {
    if (BeginsJob(TakeUpTo(head, '\n'))) return true;
  }
  return false;
}

SacctExport ReadScontrolJobs(io::Input& input) {
  ScontrolRows rows(input);
  SacctExport jobs = ReadJobRows(input, rows, JobSource::kScontrol);
  input.Assume("A job that only scontrol shows, and that later dumps lack, is taken to end when it was last seen.");
  return jobs;
}

}  // namespace gputriage::sources
