#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "report/render.h"

namespace gputriage::report {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

constexpr TimeNs kNoon = 1'772'366'400 * kNsPerSecond;  // date -u -d 2026-03-01T12:00 +%s

Finding Throttled() {
  return {.kind = Kind::kThermalThrottle,
          .severity = Severity::kCritical,
          .host = "gpu07",
          .gpu = {.index = 3},
          .first_seen = kNoon,
          .last_seen = kNoon + 5400 * kNsPerSecond,
          .symptom = StoredWords{"Throttled by heat.", {"It reached 91 °C."}},
          .remedy = Remedy::kResetGpu,
          .node = "gpu07",
          .gpu_hours_lost = 12.54};
}

std::string TextOfTable(const Table& table, std::size_t width = 100) {
  return RenderText({.sections = {{.blocks = {table}}}}, {.width = width});
}

TEST(Json, HasTheCommonKeysAndThenTheCommandsOwn) {
  const View view{
      .command = "diagnose",
      .findings = {Throttled()},
      .checks = {{.name = "clocks", .collect = "nvidia-smi"}},
      .data = {{"z", 1}, {"a", 2.5}},
      .provenance = {
          {{"a.csv", "csv", 10, 2, {{"torn line", 2}}}, {.path = "b", .left_out = "empty"}}, {"careful"}, {"UTC"}}};
  EXPECT_EQ(nlohmann::ordered_json::parse(RenderJson(view)), nlohmann::ordered_json::parse(R"({
    "schema": 1, "command": "diagnose",
    "inputs": [
      {"path": "a.csv", "format": "csv", "records": 10, "skipped": 2, "skipped_by_reason": {"torn line": 2},
       "left_out": null},
      {"path": "b", "format": null, "records": 0, "skipped": 0, "skipped_by_reason": {}, "left_out": "empty"}],
    "warnings": ["careful"], "assumptions": ["UTC"], "unexamined": [],
    "checks": [{"name": "clocks", "status": "not_checked", "detail": null, "collect": "nvidia-smi"}],
    "findings": [{
      "id": "slowdown/gpu07/3", "kind": "thermal_throttle", "severity": "critical", "host": "gpu07", "gpu": 3,
      "gpu_uuid": null, "pci": null, "job_ids": [], "first_seen": "2026-03-01T12:00:00Z",
      "last_seen": "2026-03-01T13:30:00Z", "cause": null, "message": "Throttled by heat.",
      "evidence": ["It reached 91 °C."],
      "action": "Drain the node, then reset the GPU or reboot.\n$ scontrol update NodeName=gpu07 State=DRAIN Reason='faulty GPU'",
      "gpu_hours_lost": 12.54, "kwh_lost": null, "basis": "measured", "state": "active", "owner": null,
      "gpu_serial": null, "cost": null, "change": null, "silence_reason": null, "merged_ids": []}],
    "z": 1, "a": 2.5})"));
}

TEST(Json, WritesWhatIsUnknownAsNullAndSurvivesInvalidUtf8) {
  EXPECT_EQ(ToJson(Array{std::nan(""), HUGE_VAL, std::optional<int>(), TextOrNull(""), 0, false}, false),
            "[null,null,null,null,0,false]");
  EXPECT_EQ(ToJson(Object{{"k\xff", "v\xff"}}, false), "{\"k\uFFFD\":\"v\uFFFD\"}");
}

TEST(Csv, QuotesTextKeepsEveryDigitAndPadsShortRows) {
  EXPECT_EQ(RenderCsv({{{"a,b"}, {"c"}}, {{"say \"hi\"\nnow", 0.1 + 0.2}, {std::nullopt, true}, {1234567}}}),
            "\"a,b\",c\n\"say \"\"hi\"\"\nnow\",0.30000000000000004\n,true\n1234567,\n");
}

TEST(Csv, NeutralisesFormulasButNotNumbers) {
  EXPECT_EQ(RenderCsv({{{"=t"}}, {{"=1+1"}, {"+x"}, {"-2+3"}, {"@a"}, {" =b"}, {"a;=b"}, {"-inf"}, {"-1.5"}, {-2.5}}}),
            "'=t\n'=1+1\n'+x\n'-2+3\n'@a\n\"' =b\"\n\"a;=b\"\n'-inf\n-1.5\n-2.5\n");
}

TEST(Text, PutsTheAnswerFirstAndNeverBreaksACommand) {
  const View view{.answer = {"One GPU of the eight in this node runs far too hot."},
                  .findings = {Throttled()},
                  .provenance = {.warnings = {"for standard error"}, .assumptions = {"Times are UTC."}}};
  EXPECT_EQ(RenderText(view, {.width = 48}), R"(One GPU of the eight in this node runs far too
hot.

 1. [critical] Throttled by heat.
    - It reached 91 °C.
    When:   2026-03-01 12:00:00 to 13:30:00 UTC
    Cost:   12.5 GPU-hours (measured)
    Action: Drain the node, then reset the GPU
            or reboot.
            $ scontrol update NodeName=gpu07 State=DRAIN Reason='faulty GPU'

Assumed
  - Times are UTC.
)");
}

TEST(Text, CountsTheFindingsThatItDoesNotShow) {
  View view{.findings = std::vector(13, Throttled())};
  view.findings.back().severity = Severity::kInfo;
  const std::string text = RenderText(view, {});
  EXPECT_THAT(text, HasSubstr("10. [critical]"));
  EXPECT_THAT(text, EndsWith("... and 3 more findings (2 critical, 1 info); see --json or --html.\n"));
}

TEST(Text, TellsWholeChecksFromPartialAndMissingOnes) {
  const View view{.checks = {{"frozen_sensor", CheckStatus::kPassed},
                             {"margin", CheckStatus::kPassed, "2 of 8 GPUs", "collect margins"},
                             {"clocks", CheckStatus::kNotChecked, "no clock column", "collect clocks"},
                             {"throttling", CheckStatus::kNotChecked, "", "collect clocks"}}};
  EXPECT_EQ(RenderText(view, {}), R"(Checked, nothing found
  frozen sensor

Checked in part
  - margin: 2 of 8 GPUs
    $ collect margins

Not checked
  - clocks: no clock column
  - throttling
    $ collect clocks
)");
}

TEST(Text, AlignsTablesAndDropsEmptyColumns) {
  const Table table{{{"host"}, {"none"}, {"°C"}, {"W", 0}},
                    {{"節点", std::nullopt, 61.26, 1200.4}, {"gpu10", std::nullopt, std::nullopt, 70.0}, {"c"}},
                    2};
  EXPECT_EQ(TextOfTable(table), R"(  host     °C      W
  節点   61.3  1,200
  gpu10     -     70
  ... and 1 more row (see --json or --html)
)");
}

TEST(Text, ContinuesAWideTableBelow) {
  EXPECT_EQ(TextOfTable({{{"host"}, {"first"}, {"second"}}, {{"a", 1, 2}}}, 16),
            "  host  first\n  a         1\n\n  host  second\n  a          2\n");
}

TEST(Text, LeavesOutWhatIsForThePage) {
  const View view{.sections = {{.title = "Charts", .blocks = {LineChart{}, HeatMap{}}},
                               {.title = "Host", .blocks = {Paragraph{"text"}}, .page_only = true}}};
  EXPECT_EQ(RenderText(view, {}), "");
}

TEST(Text, HasEscapeCodesOnlyOfItsOwn) {
  const std::string raw = "a\033[2Jb";
  const View view{.answer = {raw},
                  .do_first = {{raw, true}},
                  .findings = {{.host = raw, .job_ids = {raw}, .symptom = StoredWords{raw, {raw}, raw}}},
                  .checks = {{raw, CheckStatus::kNotChecked, raw, raw}},
                  .sections = {{.title = raw, .blocks = {Paragraph{raw}, Table{{{raw}}, {{raw}}}}}},
                  .provenance = {.assumptions = {raw}}};
  EXPECT_THAT(RenderText(view, {}), Not(HasSubstr("\033")));
  EXPECT_THAT(RenderText(view, {.colour = true}), testing::AllOf(HasSubstr("\033[1m"), Not(HasSubstr("\033[2J"))));
}

}  // namespace
}  // namespace gputriage::report
