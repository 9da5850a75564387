#pragma once

#include "report/view.h"
#include "report/wording.h"

// A kind of block is one overload here and one file in page/blocks/, named in page/sections.js. Each overload aims at
// `bytes` of JSON, keeps the least that is still of use when that is too few, and says under "note" what it left out.
namespace gputriage::report::html {

Object Encode(const Paragraph& paragraph, std::size_t bytes);
Object Encode(const Table& table, std::size_t bytes);
Object Encode(const LineChart& chart, std::size_t bytes);
Object Encode(const HeatMap& map, std::size_t bytes);
Object Encode(const EstimateChart& chart, std::size_t bytes);
Object Encode(const EventTimeline& timeline, std::size_t bytes);
Object Encode(const Graph& graph, std::size_t bytes);
Object Encode(const ScatterChart& chart, std::size_t bytes);
Object Encode(const BarChart& chart, std::size_t bytes);
Object Encode(const LedgerChart& chart, std::size_t bytes);

Array EncodeSteps(const std::vector<Step>& steps);

}  // namespace gputriage::report::html
