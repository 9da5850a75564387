#include "views/factor_study_data.h"

#include "views/interval_value.h"

namespace gputriage::views {
namespace {

using report::Array;
using report::Object;
using report::Value;

Object TestData(const stats::FTest& test, const stats::Anova& anova) {
  return {{"f", test.f},
          {"df1", test.degrees},
          {"df2", anova.residual_degrees},
          {"p", test.p},
          {"sum_of_squares", test.sum_of_squares}};
}

Array TermsData(const thermal::FactorStudy& study, const stats::Anova& anova) {
  Array terms;
  for (const stats::AnovaTerm& term : anova.terms) {
    Object object = TestData(term.type2, anova);
    object.insert(object.begin(), {"name", TermName(study, terms.size())});
    object.insert(object.end(), {{"permutation_p", term.permutation_p},
                                 {"partial_eta_squared", term.partial_eta_squared},
                                 {"partial_omega_squared", term.partial_omega_squared},
                                 {"type_iii", term.type3 ? Value(TestData(*term.type3, anova)) : Value()}});
    terms.emplace_back(std::move(object));
  }
  return terms;
}

Object CellData(const thermal::FactorStudy& study, const stats::AnovaCell& cell) {
  Object labels;
  for (const std::string& level : CellLevels(study, cell)) labels.push_back({study.factors[labels.size()].name, level});
  return {{"labels", std::move(labels)},
          {"run_count", cell.values.size()},
          {"mean_c", stats::Mean(cell.values)},
          {"mean_c_ci95", IntervalValue(stats::MeanInterval(cell.values))},
          {"sd_c", stats::StandardDeviation(cell.values)}};
}

Object AnalysisData(const thermal::FactorStudy& study, const thermal::SpreadAnalysis& analysis) {
  Array cells;
  for (const stats::AnovaCell& cell : analysis.cells) cells.emplace_back(CellData(study, cell));
  const auto& interaction = analysis.anova.interaction;
  return {{"response", analysis.metric},
          {"mean_c", analysis.mean_c},
          {"terms", TermsData(study, analysis.anova)},
          {"interaction_c", interaction ? Value(interaction->value) : Value()},
          {"interaction_c_ci95", interaction ? IntervalValue(interaction->interval) : Value()},
          {"residual_sd_c", analysis.anova.residual_deviation},
          {"cells", std::move(cells)}};
}

}  // namespace

std::string TermName(const thermal::FactorStudy& study, std::size_t term) {
  return term < study.factors.size() ? study.factors[term].name : study.factors[0].name + ":" + study.factors[1].name;
}

std::vector<std::string> CellLevels(const thermal::FactorStudy& study, const stats::AnovaCell& cell) {
  std::vector<std::string> levels = {study.factors[0].levels[cell.a]};
  if (study.factors.size() > 1) levels.push_back(study.factors[1].levels[cell.b]);
  return levels;
}

Object FactorStudyData(const thermal::FactorStudy& study) {
  Array factors;
  for (const thermal::Factor& factor : study.factors)
    factors.emplace_back(Object{{"name", factor.name}, {"levels", factor.levels}});
  Array sensitivity;
  for (const thermal::SpreadAnalysis& analysis : study.sensitivity)
    sensitivity.emplace_back(AnalysisData(study, analysis));
  Object object = AnalysisData(study, study.response);
  object.insert(object.end(), {{"factors", std::move(factors)},
                               {"run_count", study.run_count},
                               {"sums_of_squares", "II"},
                               {"permutations", stats::kAnovaPermutations},
                               {"sensitivity", std::move(sensitivity)}});
  return object;
}

}  // namespace gputriage::views
