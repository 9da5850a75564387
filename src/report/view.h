#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/input_record.h"
#include "model/finding.h"
#include "report/findings/words.h"
#include "report/overview.h"
#include "report/value.h"

namespace gputriage::report {

struct Paragraph {
  std::string text;
};

struct Column {
  std::string title;
  int decimals = 1;  // on a terminal or page; CSV keeps every digit
};

struct Table {
  std::vector<Column> columns;
  std::vector<Array> rows;
  std::size_t terminal_rows = 20;  // a terminal shows this many and says how many more there are
  Array total;                     // a last row that stays in its place, on the page only
};

// A row for each object, with the keys as titles. All must have the same keys as `model`.
Table TableOfObjects(const Object& model, const std::vector<Object>& objects);

// NaN in `y` breaks the line. `low` and `high` are empty or as long as `y`: the range that each point stands for.
struct Line {
  std::string name;
  std::vector<double> x;
  std::vector<float> y;
  std::vector<float> low;
  std::vector<float> high;
};

struct ChartMark {
  double x = 0;
  std::string label;
};

// Zoomable. The charts of one section that have the same x_title zoom together. The renderer thins lines that are too
// long for the page, keeping their peaks.
struct LineChart {
  std::string title;
  std::string y_title;
  std::string x_title;
  bool x_is_time = false;  // x is seconds since 1970, shown in UTC
  std::vector<Line> lines;
  std::vector<ChartMark> marks;
};

struct HeatMap {
  std::string title;
  std::string unit;
  int decimals = 1;
  std::vector<std::string> row_names;
  std::vector<std::string> row_links;  // empty, or a section id (or "") for each row
  std::vector<std::string> column_names;
  std::vector<double> cells;     // row by row; NaN is an empty cell
  std::optional<double> centre;  // set: a diverging scale around this value
  std::optional<double> low;     // the ends of the scale; unset: the ends of the data
  std::optional<double> high;
};

// A missing end is an open bound, drawn as an arrow.
struct Estimate {
  std::string name;
  std::optional<double> value, low, high;
};

// Here and in the charts below, list the most important first: the last are left out of a page that is too large.
struct EstimateChart {
  std::string title, unit;
  bool log_scale = false;
  std::optional<double> reference;
  std::vector<Estimate> rows;
};

struct Event {
  std::string row, kind, label;
  double x = 0;
};

// A row for each distinct `row`, coloured by kind.
struct EventTimeline {
  std::string title, x_title;
  bool x_is_time = false;  // x is seconds since 1970, shown in UTC
  std::vector<Event> events;
};

struct Edge {
  std::string from, to, label;
  double weight = 0;  // 0 to 1
  bool dashed = false;
};

// Directed; it may have loops and cycles.
struct Graph {
  std::string title, legend;
  std::vector<Edge> edges;
};

struct Points {
  std::string name;
  std::vector<float> x, y;
  bool joined = false;
  std::string colour;  // as in BarSeries
};

struct ScatterChart {
  std::string title, x_title, y_title;
  std::vector<std::string> x_names;  // empty, or the labels of x = 0, 1, ...
  std::vector<Points> series;
};

struct BarSeries {
  std::string name;
  std::vector<double> values;  // one for each of the chart's names
  std::string colour;          // a --fill-NAME of page/base.css; empty: the next of the palette
};

// Stacked; negative values stack the other way.
struct BarChart {
  std::string title, unit;
  std::vector<std::string> names;
  std::vector<BarSeries> series;
  bool upright = false;  // columns, for names that follow one another in time
};

// Charts and maps appear only on the page.
using Block = std::variant<Paragraph, Table, LineChart, HeatMap, EstimateChart, EventTimeline, Graph, ScatterChart,
                           BarChart, LedgerChart>;

struct Section {
  std::string id;  // for links. A finding links to the section "host:" + its host, where there is one
  std::string title;
  std::vector<Block> blocks;
  bool page_only = false;
  // Sections with the same group are shown one at a time behind a searchable picker with this label. List the most
  // important first: where the page would grow too large, the last ones lose detail and are then left out.
  std::string group;
  bool leads = false;  // it comes before the findings
  // It has a screen of its own, which opens with its first block, these of the view's findings, and its timeline.
  bool is_story = false;
  std::vector<std::size_t> findings;
};

// A command's whole result. Every output format is rendered from this.
struct View {
  std::string command;
  std::string title;
  std::vector<std::string> answer;  // the first thing shown, a sentence or two each
  std::vector<Step> do_first;
  std::vector<Finding> findings;  // worst first
  std::vector<Check> checks;
  std::vector<Section> sections;
  Table csv;    // the main table, with the JSON keys as titles
  Object data;  // the command's own JSON keys
  Provenance provenance;
  std::optional<Overview> overview;  // on the page, it takes the place of the answer
};

}  // namespace gputriage::report
