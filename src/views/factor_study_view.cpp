#include "views/factor_study_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "views/factor_study_data.h"

namespace gputriage::views {
namespace {

using report::Value;
using thermal::FactorStudy;

constexpr double kSignificance = 0.05;

std::string PText(double p) { return p < 0.0001 ? fmt::format("{:.1e}", p) : fmt::format("{:.4f}", p); }
Value PCell(std::optional<double> p) { return p ? Value(PText(*p)) : Value(); }

std::string RangeText(const stats::Interval& interval) {
  return fmt::format("{:.2f} to {:.2f}", interval.low, interval.high);
}
Value RangeCell(const std::optional<stats::Interval>& interval) { return interval ? RangeText(*interval) : Value(); }

// An effect is claimed only when the F test and the permutations agree.
bool IsShown(const stats::AnovaTerm& term) {
  return term.type2.p.value_or(1) < kSignificance && term.permutation_p.value_or(1) < kSignificance;
}

std::string TermSentence(const FactorStudy& study, std::size_t index) {
  const stats::Anova& anova = study.response.anova;
  const stats::AnovaTerm& term = anova.terms[index];
  const std::string claim = index < study.factors.size() ? "spread depends on " + study.factors[index].name
                                                         : fmt::format("the effect of {} depends on {}",
                                                                       study.factors[1].name, study.factors[0].name);
  if (!term.type2.f || !term.type2.p)
    return fmt::format("Cannot tell whether {}: too few combinations of the factors were run.", claim);
  return fmt::format("The runs {} that {}: F({}, {}) = {:.2f}, p = {}, by permutation {}.",
                     IsShown(term) ? "show" : "do not establish", claim, term.type2.degrees, anova.residual_degrees,
                     *term.type2.f, PText(*term.type2.p), PText(term.permutation_p.value_or(1)));
}

std::string InteractionSentence(const FactorStudy& study, const stats::DifferenceOfDifferences& interaction) {
  const auto& a = study.factors[0].levels;
  const auto& b = study.factors[1].levels;
  const auto mean = [&](std::size_t cell) { return stats::Mean(study.response.cells[cell].values); };
  return fmt::format(
      "Going from {} to {} changes the spread by {:+.2f} °C for {} and by {:+.2f} °C for {}: a difference of {:+.2f} "
      "°C{}.",
      b[0], b[1], mean(3) - mean(2), a[1], mean(1) - mean(0), a[0], interaction.value,
      interaction.interval ? fmt::format(" (95% interval {})", RangeText(*interaction.interval)) : "");
}

// With an interaction, a main effect is an average of unlike things, and is left to the table.
std::vector<std::size_t> TermsToTell(const stats::Anova& anova) {
  if (anova.terms.size() == 1) return {0};
  if (IsShown(anova.terms[2])) return {2};
  return {0, 1, 2};
}

std::vector<std::string> Answer(const FactorStudy& study) {
  const stats::Anova& anova = study.response.anova;
  std::vector<std::string> answer = {
      fmt::format("Over {}, a node's hottest and coolest GPU are {:.2f} °C apart on average.",
                  Count(study.run_count, "run"), study.response.mean_c)};
  if (anova.residual_degrees == 0) {
    answer.emplace_back("Cannot tell an effect from chance, because no combination was run twice. Repeat some runs.");
  } else if (anova.residual_sum_of_squares == 0) {
    answer.emplace_back("Cannot tell an effect from chance, because repeated runs agree exactly. Are they copies?");
  } else {
    for (const std::size_t term : TermsToTell(anova)) answer.push_back(TermSentence(study, term));
  }
  if (anova.interaction) answer.push_back(InteractionSentence(study, *anova.interaction));
  for (const thermal::SpreadAnalysis& other : study.sensitivity) {
    for (const std::size_t term : TermsToTell(anova)) {
      if (IsShown(other.anova.terms[term]) == IsShown(anova.terms[term])) continue;
      answer.push_back(
          fmt::format("The verdict on {} changes when spread is taken as {}.", TermName(study, term), other.metric));
    }
  }
  return answer;
}

report::Table CellTable(const FactorStudy& study, const std::vector<report::Column>& figures) {
  report::Table table;
  for (const thermal::Factor& factor : study.factors) table.columns.push_back({factor.name});
  table.columns.insert(table.columns.end(), figures.begin(), figures.end());
  for (const stats::AnovaCell& cell : study.response.cells) {
    const auto levels = CellLevels(study, cell);
    const auto interval = stats::MeanInterval(cell.values);
    report::Array& row = table.rows.emplace_back(levels.begin(), levels.end());
    row.insert(row.end(), {cell.values.size(), stats::Mean(cell.values), interval ? interval->low : Value(),
                           interval ? interval->high : Value(), stats::StandardDeviation(cell.values)});
  }
  return table;
}

// The last factor runs along x. With two, the first gives a line for each level.
report::ScatterChart InteractionPlot(const FactorStudy& study) {
  const bool two_way = study.factors.size() > 1;
  report::ScatterChart chart{.title = two_way ? "Interaction plot: parallel lines mean none" : "Spread of each run",
                             .x_title = study.factors.back().name,
                             .y_title = "Mean spread, °C",
                             .x_names = study.factors.back().levels};
  for (const std::string& level : two_way ? study.factors[0].levels : std::vector<std::string>{"All"}) {
    chart.series.push_back({.name = level + ", mean", .joined = true});
    chart.series.push_back({.name = level + ", runs"});
  }
  for (const stats::AnovaCell& cell : study.response.cells) {
    const auto add = [&](std::size_t series, double y) {
      report::Points& points = chart.series[(two_way ? 2 * cell.a : 0) + series];
      points.x.push_back(static_cast<float>(two_way ? cell.b : cell.a));
      points.y.push_back(static_cast<float>(y));
    };
    add(0, stats::Mean(cell.values));
    for (const double value : cell.values) add(1, value);
  }
  return chart;
}

report::Table AnovaTable(const FactorStudy& study) {
  const stats::Anova& anova = study.response.anova;
  report::Table table{.columns = {{"Term"},
                                  {"Sum of squares", 2},
                                  {"df", 0},
                                  {"F", 2},
                                  {"p"},
                                  {"Permutation p"},
                                  {"Partial η²", 3},
                                  {"Type III F", 2}}};
  for (const stats::AnovaTerm& term : anova.terms) {
    const stats::FTest type3 = term.type3.value_or(stats::FTest());
    table.rows.push_back({TermName(study, table.rows.size()), term.type2.sum_of_squares, term.type2.degrees,
                          term.type2.f, PCell(term.type2.p), PCell(term.permutation_p), term.partial_eta_squared,
                          type3.f});
  }
  table.rows.push_back({"residual", anova.residual_sum_of_squares, anova.residual_degrees});
  table.rows.back().resize(table.columns.size());
  return table;
}

report::Table SensitivityTable(const FactorStudy& study) {
  report::Table table{
      .columns = {{"Definition"}, {"Mean °C", 2}, {"F", 2}, {"p"}, {"Interaction °C", 2}, {"95% interval"}}};
  const auto add = [&](const thermal::SpreadAnalysis& analysis) {
    const stats::FTest& test = analysis.anova.terms.back().type2;
    const auto& interaction = analysis.anova.interaction;
    table.rows.push_back({analysis.metric, analysis.mean_c, test.f, PCell(test.p),
                          interaction ? interaction->value : Value(),
                          interaction ? RangeCell(interaction->interval) : Value()});
  };
  add(study.response);
  std::ranges::for_each(study.sensitivity, add);
  return table;
}

std::vector<report::Section> Sections(const FactorStudy& study) {
  std::vector<report::Section> sections = {
      {"study-cells",
       "Spread by " + study.factors[0].name + (study.factors.size() > 1 ? " and " + study.factors[1].name : ""),
       {CellTable(study, {{"Runs", 0}, {"Mean °C", 2}, {"95% from", 2}, {"to", 2}, {"SD °C", 2}}),
        InteractionPlot(study)}},
      {"study-anova", "ANOVA, Type II", {AnovaTable(study)}}};
  if (!study.sensitivity.empty()) {
    sections.push_back(
        {"study-sensitivity",
         fmt::format("{}, by definition of spread", TermName(study, study.response.anova.terms.size() - 1)),
         {SensitivityTable(study)}});
  }
  return sections;
}

}  // namespace

void AddFactorStudy(const telemetry::RunTable& table, const std::vector<std::string>& factors, report::View& view) {
  if (factors.empty()) {
    view.data.push_back({"anova", Value()});
    return;
  }
  const FactorStudy study = thermal::StudyFactors(table, factors);
  const auto answer = Answer(study);
  view.answer.insert(view.answer.begin(), answer.begin(), answer.end());
  const auto sections = Sections(study);
  view.sections.insert(view.sections.begin(), sections.begin(), sections.end());
  view.data.push_back({"anova", FactorStudyData(study)});
  if (view.csv.rows.empty())
    view.csv = CellTable(study, {{"run_count"}, {"mean_c"}, {"mean_c_ci95_low"}, {"mean_c_ci95_high"}, {"sd_c"}});
  view.provenance.warnings.insert(view.provenance.warnings.end(), study.warnings.begin(), study.warnings.end());
  view.provenance.assumptions.emplace_back("The study takes the runs to be independent of one another.");
}

}  // namespace gputriage::views
