#include "cli/flag.h"

#include <utility>

#include "base/text.h"

namespace gputriage::cli {
namespace takes {

using Kind = FlagValue::Kind;

FlagValue Nothing() { return {}; }

FlagValue Text(std::string name, std::vector<std::string> usual) {
  return {Kind::kText, std::move(name), std::move(usual)};
}

FlagValue Integer(std::string name) { return {Kind::kInteger, std::move(name)}; }

FlagValue Number(std::string name) { return {Kind::kNumber, std::move(name)}; }

FlagValue Duration() { return {Kind::kDuration, "DURATION"}; }

FlagValue OneOf(std::vector<std::string> choices, std::string name) {
  if (name.empty()) name = Join(choices, "|");
  return {Kind::kChoice, std::move(name), std::move(choices)};
}

FlagValue SomeOf(std::vector<std::string> choices) { return {Kind::kChoiceList, "A,B", std::move(choices)}; }

FlagValue InputPath(std::string name, std::vector<std::string> built_in) {
  return {Kind::kInputPath, std::move(name), std::move(built_in)};
}

FlagValue OutputFile(Product product) { return {Kind::kOutputPath, "FILE", {}, product}; }

FlagValue OutputFolder() { return {Kind::kOutputPath, "DIR"}; }

}  // namespace takes

std::string Flag::Usage() const { return IsSwitch() ? name : name + " " + value.name; }

}  // namespace gputriage::cli
