#include "cli/price_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "io/number.h"
#include "report/wording.h"

namespace gputriage::cli {
namespace {

constexpr double kHighestHourPrice = 1e9;

void AddHourPrice(std::string_view text, ledger::Prices& prices) {
  const std::size_t equals = text.rfind('=');
  const bool names_model = equals != std::string_view::npos;
  const std::string_view model = names_model ? Trim(text.substr(0, equals)) : "";
  const auto price = io::ParseNumber(Trim(names_model ? text.substr(equals + 1) : text));
  if (!price || *price < 0 || *price > kHighestHourPrice || (names_model && model.empty())) {
    throw UsageError(fmt::format("--price-per-gpu-hour needs a number from 0 to {}, alone or as in H100=2.5, not {}.",
                                 kHighestHourPrice, Quoted(text)));
  }
  const auto is_same = [&](const auto& entry) { return EqualsIgnoreCase(entry.first, model); };
  if (names_model ? std::ranges::any_of(prices.per_gpu_hour_by_model, is_same) : prices.per_gpu_hour.has_value()) {
    throw UsageError(fmt::format("--price-per-gpu-hour is given more than once {}.",
                                 names_model ? "for " + Quoted(model) : "without a model"));
  }
  if (names_model) {
    prices.per_gpu_hour_by_model.emplace_back(model, *price);
  } else {
    prices.per_gpu_hour = price;
  }
}

}  // namespace

std::vector<Flag> PriceFlags() {
  return {{"--price-per-gpu-hour", takes::Text("[MODEL=]PRICE"), "Also give money, in any currency: 2.5, or H100=2.5.",
           Use::kRepeatable},
          {"--price-per-kwh", takes::Number(), "The price of energy, in the same currency."}};
}

ledger::Prices ReadPriceFlags(const Arguments& arguments) {
  ledger::Prices prices{.per_kwh = arguments.Number("--price-per-kwh", 0, 1e6)};
  for (const std::string& text : arguments.Texts("--price-per-gpu-hour")) AddHourPrice(text, prices);
  return prices;
}

void WarnOfModelPrices(const ledger::Prices& prices, const ledger::Books& books, Provenance& provenance) {
  if (prices.per_gpu_hour_by_model.empty()) return;
  std::map<std::string_view, double> hours_by_model;
  for (const ledger::Posting& posting : books.postings)
    hours_by_model[posting.model] += posting.tally.TotalS() / kSecondsPerHour;
  std::vector<std::string> known;
  for (const auto& [model, hours] : hours_by_model) {
    if (!model.empty()) known.push_back(Quoted(model));
    if (prices.For(model).per_gpu_hour) continue;
    provenance.warnings.push_back(fmt::format(
        "No --price-per-gpu-hour covers {}, so the costs leave out {} GPU-hours. A price without a model covers them.",
        model.empty() ? "the GPUs of unknown model" : Quoted(model), report::Amount(hours)));
  }
  for (const auto& entry : prices.per_gpu_hour_by_model) {
    const ledger::Prices alone{.per_gpu_hour_by_model = {entry}};
    const auto fits = [&](const auto& model) { return alone.For(model.first).per_gpu_hour.has_value(); };
    if (std::ranges::any_of(hours_by_model, fits)) continue;
    provenance.warnings.push_back(fmt::format("The price for {} fits no model in the ledger, which has {}.",
                                              Quoted(entry.first),
                                              known.empty() ? "no model's name" : ListSome(known)));
  }
}

}  // namespace gputriage::cli
