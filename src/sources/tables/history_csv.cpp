#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "io/number.h"
#include "sources/slurm/host_list.h"
#include "sources/tables/columns.h"
#include "sources/tables/fault_events.h"
#include "sources/tables/fault_history.h"
#include "sources/tables/time_cells.h"

namespace gputriage::sources {
namespace {

struct HistoryColumns {
  explicit HistoryColumns(const Header& header)
      : host(FindHostColumn(header)),
        start(FindTimeColumn(header, {"start", "start_time", "started", "started_at", "begin", "down", "down_at",
                                      "down_time", "failed_at", "fault_start", "time_start"})),
        end(FindTimeColumn(header, {"end", "end_time", "ended", "ended_at", "up", "up_at", "up_time", "repaired",
                                    "repaired_at", "resolved", "resolved_at", "fault_end", "time_end"})),
        reason(io::FindColumn(header, {"reason", "cause", "description", "desc", "fault", "fault_type", "comment"})),
        category(io::FindColumn(header, {"category", "class", "level", "component"})) {
    if (start && end) return;
    start = FindTimeColumn(header, {"event_time", "time", "timestamp", "datetime", "date"});
    end.reset();
    event = io::FindColumn(header, {"event_type", "event", "action"});
  }

  Column host;
  std::optional<TimeColumn> start;  // or the event's time
  std::optional<TimeColumn> end;
  Column reason;
  Column category;
  Column event;
};

bool IsHistoryHeader(const Header& header) {
  if (!FindHostColumn(header) || HasSensorColumn(header)) return false;
  const HistoryColumns columns(header);
  // Tables of jobs and inventories have a start and an end too.
  const bool is_other_table =
      FindGpuCountColumn(header) || io::FindColumn(header, {"job", "jobid", "job_id", "run", "path"});
  return columns.start && (columns.end || columns.event) && (columns.reason || !is_other_table);
}

// Not "all", a ditto mark, or two names with a slash between.
bool NamesOneNode(const std::string& name) {
  return !io::IsMissingCell(name) && !EqualsIgnoreCase(name, "all") && !Contains(name, " and ") &&
         name.find_first_of("/&\"") == std::string::npos;
}

class HistoryReader {
 public:
  HistoryReader(io::Input& input, const io::TableLayout& layout)
      : input_(input),
        header_(layout.header),
        columns_(layout.header),
        rows_(input, layout),
        times_(input, columns_.start && HasWord(header_[columns_.start->index], {"utc"})) {
    if (columns_.end && io::FindColumn(header_, {"start_date", "end_date"}) &&
        io::FindColumn(header_, {"start_time", "end_time"})) {
      input.Fail(layout.header_line, "dates and times stand in separate columns", Join(header_, ","),
                 "Join each pair into one column, such as 2026-03-14 13:00.");
    }
  }

  OutageHistory Read() && {
    while (rows_.Next()) {
      const std::string_view problem = ReadRow();
      problem.empty() ? input_.CountRecords() : rows_.Skip(problem);
    }
    if (columns_.event) parts_ = {{.outages = PairEvents(std::move(events_), input_)}};
    OutageHistory history = MergeHistories(std::move(parts_), {});
    history.dated = dated_.value_or(true);
    return history;
  }

 private:
  // Returns why the row cannot be used, or nothing.
  std::string_view ReadRow() {
    if (!ReadHostList(input_, rows_.LineNumber(), CellOf(rows_, columns_.host), hosts_) || hosts_.empty() ||
        !std::ranges::all_of(hosts_, NamesOneNode))
      return "unreadable node";
    Outage outage{.reason = std::string(CellOf(rows_, columns_.reason)),
                  .category = categories_.First(CellOf(rows_, columns_.category))};
    std::optional<TimeNs> start;
    if (!ReadTime(columns_.start, start, {}) || !start || !ReadTime(columns_.end, outage.end, start))
      return "unreadable time";
    if (outage.end && *outage.end < *start) return "ends before it starts";
    outage.start = *start;
    const std::optional<bool> is_start = columns_.event ? MarksStart(rows_.Cell(*columns_.event)) : true;
    if (!is_start) return "neither a start nor an end";
    for (const std::string& host : hosts_) {
      outage.host = host;
      if (!columns_.event) {
        parts_.resize(rows_.RepeatedHeaders() + 1);
        parts_.back().outages.push_back(outage);
      } else if (exports_.IsNew({outage, *is_start}, rows_.RepeatedHeaders())) {
        events_.push_back({outage, *is_start});
      }
    }
    return {};
  }

  bool ReadTime(const std::optional<TimeColumn>& column, std::optional<TimeNs>& time, std::optional<TimeNs> earlier) {
    if (!column || MeansNoTime(rows_.Cell(column->index))) return true;
    const bool is_date = times_.Read(rows_.Cell(column->index), rows_.LineNumber(), time, earlier);
    if (!is_date) {
      const auto count = rows_.Number(column->index);
      if (!count || dated_ == true) return false;
      if (!column->unit_s) {
        const std::string name = Printable(header_[column->index]);
        input_.Fail(rows_.LineNumber(), "a time is neither a date nor has a unit", rows_.Cell(column->index),
                    fmt::format("Write dates, or end the column's name in its unit, such as {}_days.", name));
      }
      time = TimeFromStart(*count, *column->unit_s);
    }
    if (!dated_) dated_ = is_date;
    return time && dated_ == is_date;
  }

  io::Input& input_;
  Header header_;
  HistoryColumns columns_;
  io::TableReader rows_;
  TimeCells times_;
  Spellings categories_;
  std::vector<std::string> hosts_;
  std::vector<FaultEvent> events_;
  std::optional<bool> dated_;
  JoinedExports exports_;
  std::vector<OutageHistory> parts_;  // one for each export in the file
};

}  // namespace

bool IsHistoryCsv(std::string_view head, const io::ReadOptions& options) {
  const auto layout = FindTable(head, IsHistoryHeader, options);
  if (!layout) return false;
  const Column event = HistoryColumns(layout->header).event;
  if (!event) return true;
  // A table of lifetimes can have the same names.
  for (io::RowScanner rows(head, layout->dialect); rows.Next();) {
    if (*event < rows.Cells().size() && MarksStart(rows.Cells()[*event]) == false) return true;
  }
  return false;
}

OutageHistory ReadHistoryCsv(io::Input& input) {
  return HistoryReader(input, sources::RequireTable(input, IsHistoryHeader,
                                                    "A history needs node, start and end, or node, time and event."))
      .Read();
}

}  // namespace gputriage::sources
