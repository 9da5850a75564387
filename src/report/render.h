#pragma once

#include <string>

#include "report/view.h"

namespace gputriage::report {

struct TerminalStyle {
  bool colour = false;
  std::size_t width = 100;
};

// The check of job output, where no other could run. Otherwise null.
const Check* OutputCheckIfAlone(const std::vector<Check>& checks);

// The answer, findings, sections, what was not checked and what was assumed. Warnings are not part of it: they go to
// standard error.
std::string RenderText(const View& view, const TerminalStyle& style);
std::string RenderJson(const View& view);
std::string RenderCsv(const Table& table);
// One self-contained page, under 10 MB for any view.
std::string RenderHtml(const View& view);

// A finding's keys, shared by the JSON and the CSV.
Object Describe(const Finding& finding);

// Any value as JSON text.
std::string ToJson(const Value& value, bool indented);

}  // namespace gputriage::report
