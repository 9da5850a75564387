#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/view.h"

// What the terminal and the page say in the same words.
namespace gputriage::report {

// A printable cell; empty for null.
std::string CellText(const Value& cell, int decimals);
bool IsNumber(const Value& cell);
// The indices of the columns that hold something other than null.
std::vector<std::size_t> FilledColumns(const Table& table);

// "12.5 GPU-hours and 3.1 kWh (measured)"; empty when neither is known.
std::string CostOf(const Finding& finding);
// "2026-03-01 12:00:00 to 14:30:00 UTC"; empty when unknown.
std::string PeriodOf(const Finding& finding);
// The severity of a finding that is active, and else its state.
std::string_view StandingOf(const Finding& finding);
// Its own host, or else those of its parts.
std::vector<std::string> HostsOf(const Finding& finding);
// Whether its loss is part of the total. A hint's is not.
bool IsCounted(const Finding& finding);
// "2 critical, 1 warning", of the findings from `first` on.
std::string TallySeverities(const std::vector<Finding>& findings, std::size_t first = 0);
// "frozen_sensor" becomes "frozen sensor".
std::string Spaced(std::string_view name);

// "hot GPU".
std::string KindInWords(Kind kind);

// A small loss must not be rounded to none.
std::string Amount(double value);

// "Job 4109", also for a trace's folder called job-4109.
std::string JobTitle(std::string_view id);

// That some evidence could not be examined; empty where all was.
std::string UnexaminedSentence(const View& view);

// "2026-03-01 12:00:00 to 14:30:00 UTC".
std::string DescribePeriod(const Interval& when);

// Each line as advice.
std::vector<Step> ProseSteps(std::string_view prose);

// The first sentence is left to the caller.
std::vector<Step> AnswerSteps(const View& view);

// Each line as a command.
std::vector<Step> CollectSteps(std::string_view collect);

}  // namespace gputriage::report
