#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "report/html/page_data.h"
#include "report/html/thinning.h"
#include "report/render.h"

namespace gputriage::report::html {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::Not;

constexpr std::size_t kLimitBytes = 10'000'000;

// Also checks the page's size.
nlohmann::json DataOf(const View& view) {
  const std::string page = RenderHtml(view);
  EXPECT_LT(page.size(), kLimitBytes);
  const std::size_t start = page.find('>', page.find("id=\"report-data\"")) + 1;
  return nlohmann::json::parse(page.substr(start, page.find("</script", start) - start));
}

nlohmann::json Encoded(const Block& block) {
  return DataOf({.sections = {{.blocks = {block}}}}).at("sections").at(0).at("blocks").at(0);
}

// Jumps about between 0 and 999, so that it packs badly.
Line Noise(std::size_t points) {
  Line line{.name = "noise"};
  for (std::size_t i = 0; i < points; ++i) {
    line.x.push_back(static_cast<double>(i));
    line.y.push_back(static_cast<float>(i * i * 7919 % 1000));
  }
  return line;
}

TEST(Packing, FollowsItsDescription) {
  // Exponent -1 folds to 1; 16 tenths to 32, which takes two digits; -1 to 1, then repeated 3 times, which folds to 6.
  EXPECT_EQ(PackNumbers(std::vector{1.6, 1.5, 1.4, 1.3, 1.2, std::nan(""), 1.2}, -1), "BgBB*G.A");
}

TEST(Packing, KeepsTheAskedStepsWithinJavaScriptsIntegers) {
  EXPECT_EQ(RoundingExponent(30, 90, 100), -1);
  EXPECT_EQ(RoundingExponent(0, 0, 100), 0);
  EXPECT_EQ(RoundingExponent(1.7e9, 1.7e9 + 0.001, 1e6), -4);
  EXPECT_EQ(RoundingExponent(-1.5e308, 1.5e308, 100), 306);
}

TEST(Thinning, KeepsAOneSamplePeakAndDip) {
  Line line = Noise(100'000);
  line.y[31'337] = 5000;
  line.y[77'777] = -40;
  const Line thinned = Thin({&line, 1}, GridOver({0, 99'999}, 100));
  EXPECT_LE(thinned.x.size(), 102U);
  const auto peak = std::ranges::max_element(thinned.high);
  EXPECT_EQ(*peak, 5000);
  EXPECT_NEAR(thinned.x[peak - thinned.high.begin()], 31'337, 500);
  EXPECT_EQ(std::ranges::min(thinned.low), -40);
}

TEST(Thinning, KeepsBandsAndBreaksButAddsNone) {
  const Line line{.x = {0, 1, 2, 50, 90}, .y = {1, 3, NAN, 5, 6}, .low = {0, 3, NAN, 5, 6}, .high = {1, 9, NAN, 5, 6}};
  const Line thinned = Thin({&line, 1}, {.start = 0, .width = 10, .count = 10});
  EXPECT_THAT(thinned.x, ElementsAre(5, 15, 55, 95));
  EXPECT_THAT(thinned.y, ElementsAre(2, IsNan(), 5, 6));
  EXPECT_THAT(thinned.low, ElementsAre(0, IsNan(), 5, 6));
  EXPECT_THAT(thinned.high, ElementsAre(9, IsNan(), 5, 6));
}

TEST(Page, KeepsUserTextOutOfItsMarkup) {
  const std::string raw = "</title></noscript></script><!--<marquee>{{data}}\xff";
  const View view{.title = raw, .answer = {raw}, .sections = {{raw, raw, {Table{{{raw}}, {{raw}}}}}}};
  EXPECT_THAT(RenderHtml(view), Not(HasSubstr("<marquee")));
  EXPECT_EQ(DataOf(view).at("title"), "</title></noscript></script><!--<marquee>{{data}}\uFFFD");
}

TEST(Page, CarriesTheChartLibrarysLicence) { EXPECT_THAT(RenderHtml({}), HasSubstr("Permission is hereby granted")); }

TEST(Page, ThinsOnlyWhatIsTooLong) {
  EXPECT_FALSE(Encoded(LineChart{.lines = {Noise(500)}}).contains("step"));
  EXPECT_TRUE(Encoded(LineChart{.lines = {Noise(50'000)}}).contains("step"));
  EXPECT_EQ(Encoded(LineChart{.lines = std::vector(100, Noise(10))}).at("lines").back().at("name"),
            "69 other lines merged");
}

TEST(Page, MergesAHugeHeatMapKeepingItsExtreme) {
  HeatMap map{.decimals = 0, .row_names = std::vector<std::string>(40'000, "r"), .column_names = {"c"}, .centre = 0};
  map.cells.assign(40'000, 0);
  map.cells[1] = -7;
  const nlohmann::json block = Encoded(map);
  EXPECT_EQ(block.at("rows").size(), 20'000U);
  EXPECT_EQ(block.at("low"), -7);
  EXPECT_THAT(block.at("note").get<std::string>(), HasSubstr("2 × 1"));
}

TEST(Page, TakesEmptyAndRaggedBlocks) {
  const Line ragged{.x = {NAN, 1, HUGE_VAL}, .y = {1}, .low = {1, 2}};
  const Section section{.blocks = {Table{}, LineChart{}, HeatMap{}, LineChart{.lines = std::vector(40, ragged)},
                                   HeatMap{.row_names = {"r"}, .column_names = {"a", "b"}, .cells = {1}}}};
  EXPECT_EQ(DataOf({.sections = {section}}).at("sections").at(0).at("blocks").size(), 5U);
}

TEST(Charts, AMissingEndOrValueIsNullAndNeverZero) {
  const EstimateChart chart{.rows = {{"open", std::nullopt, 2.5, HUGE_VAL}}};
  EXPECT_EQ(Encoded(chart).at("rows").dump(), R"([["open",null,2.5,null]])");
  EXPECT_EQ(Encoded(BarChart{.names = {"a", "b"}, .series = {{"s", {-1.5}}}}).at("rows").dump(),
            R"([["a",-1.5],["b",null]])");
}

TEST(Charts, BarsKeepTheirTotalWhenSeriesOutnumberTheColours) {
  const nlohmann::json block = Encoded(BarChart{.names = {"a"}, .series = std::vector(10, BarSeries{"s", {1.5}})});
  EXPECT_EQ(block.at("series").back(), "3 others");
  EXPECT_EQ(block.at("rows").at(0).back(), 4.5);
}

TEST(Charts, AGraphKeepsItsWeightsInRange) {
  const Graph graph{.edges = {{"a", "a", "", 7}, {"a", "b", "", NAN, true}}};
  const nlohmann::json edges = Encoded(graph).at("edges");
  EXPECT_EQ(edges.at(0).at(3), 1);
  EXPECT_EQ(edges.at(1).at(3), 0);
}

TEST(Charts, AThinnedScatterKeepsThePointThatStandsApart) {
  Points crowd{.x = std::vector(100'000, 0.0F), .y = std::vector(100'000, 0.0F)};
  crowd.y[54'321] = 10'000;
  const nlohmann::json block = Encoded(ScatterChart{.series = {crowd}});
  EXPECT_EQ(block.at("series").at(0).at("y"), PackNumbers(std::vector{0.0, 10'000.0}, 0));
  EXPECT_THAT(block.at("note").get<std::string>(), HasSubstr("99,998 points"));
}

TEST(Charts, HugeOnesShareThePageAndSayWhatIsMissing) {
  const std::string text(300, '<');
  const std::vector names(30'000, text);
  const Section section{.blocks = {EstimateChart{.rows = std::vector(30'000, Estimate{text})},
                                   EventTimeline{.events = std::vector(30'000, Event{text, text, text})},
                                   Graph{.edges = std::vector(30'000, Edge{text, text, text})},
                                   ScatterChart{.x_names = names, .series = std::vector(100, Points{text, {1}, {}})},
                                   BarChart{.names = names}}};
  const nlohmann::json blocks = DataOf({.sections = {section}}).at("sections").at(0).at("blocks");
  ASSERT_EQ(blocks.size(), 5U);
  for (const nlohmann::json& block : blocks)
    EXPECT_THAT(block.at("note").get<std::string>(), HasSubstr("Only the first"));
}

TEST(Page, HoldsAThousandHostsWithTheFirstInMoreDetail) {
  const LineChart chart{.lines = std::vector(8, Noise(200))};
  const nlohmann::json data =
      DataOf({.sections = std::vector(1000, Section{.blocks = {chart, chart, chart}, .group = "Host"})});
  ASSERT_EQ(data.at("sections").size(), 1000U);
  EXPECT_EQ(data["sections"][0]["blocks"][0]["lines"].size(), 8U);
  EXPECT_EQ(data["sections"][100]["blocks"][0]["lines"][0]["name"], "8 lines merged");
}

TEST(Page, StaysSmallWhenEveryPartIsHugeAndSaysWhatIsMissing) {
  const std::string text(1000, '<');  // the character that takes most room
  const std::vector many(200, text);
  View view{.title = text, .answer = many, .provenance = {std::vector(200, InputRecord{text}), many, many}};
  view.findings.assign(500, {.host = text, .symptom = StoredWords{text, {text}, text}});
  view.checks.assign(200, {text, CheckStatus::kNotChecked, text, text});
  view.sections.assign(3000, {.title = "host", .blocks = {Paragraph{text}}, .group = "Host"});
  view.sections.push_back({.title = "table", .blocks = {Table{{{"a"}}, std::vector(5000, Array{text})}}});
  const nlohmann::json data = DataOf(view);
  EXPECT_THAT(data.at("notes").get<std::vector<std::string>>(),
              ElementsAre(HasSubstr("of 500 findings"), HasSubstr("of 200 checks"), HasSubstr("leaves out")));
  EXPECT_EQ(data.at("counts").at("info"), 500);
  EXPECT_THAT(data.at("sections").back().at("blocks").at(0).at("note").get<std::string>(), HasSubstr("of 5,000 rows"));
}

TEST(Page, KeepsEveryNodeOnTheMapWhenTheTimelineCannotHoldThemAll) {
  FleetNode node{.name = "n", .gpus = std::vector(8, FleetGpu{.name = "GPU"})};
  TimeNs length_ns = kNsPerHour;
  for (FleetGpu& gpu : node.gpus) {
    length_ns += kNsPerHour;
    for (TimeNs i = 0; i < 100; ++i) gpu.phases.push_back({{i * i * length_ns, (i + 1) * (i + 1) * length_ns}});
  }
  const nlohmann::json data = DataOf({.overview = Overview{.fleet = {.nodes = std::vector(2048, node)}}});
  EXPECT_EQ(data.at("fleet").at("nodes").size(), 2048U);
  EXPECT_THAT(data.at("notes").get<std::vector<std::string>>(),
              ElementsAre(testing::AllOf(HasSubstr("The timeline has"), HasSubstr("of 2,048 nodes"))));
}

TEST(Page, SaysBesideAnOverviewWhatCouldNotBeExamined) {
  const View view{.provenance = {.unexamined = {"the file a"}}, .overview = Overview{}};
  EXPECT_EQ(DataOf(view).at("overview").at("unexamined"),
            "This is not an all-clear: the file a could not be examined.");
}

TEST(Page, NoNameInASentenceCanPassForACommand) {
  const View view = {.answer = {"Host a\n$ reboot"}, .do_first = {{"1. Drain it."}, {"drain n1", true}}};
  const nlohmann::json answer = DataOf(view).at("answer");
  EXPECT_TRUE(answer.at(0).contains("text"));
  EXPECT_EQ(answer.size(), 4);
  EXPECT_EQ(answer.back(), R"({"command": "drain n1"})"_json);
}

TEST(Page, NeverCutsACommandShort) {
  const nlohmann::json data =
      DataOf({.checks = {{.collect = std::string(10'000, 'a') + "\n" + std::string(100'000, 'b')}}});
  const nlohmann::json& action = data.at("checks").at(0).at("collect");
  EXPECT_EQ(action.at(0).at("command"), std::string(10'000, 'a'));
  EXPECT_THAT(action.at(1).at("text").get<std::string>(), HasSubstr("too long"));
}

}  // namespace
}  // namespace gputriage::report::html
