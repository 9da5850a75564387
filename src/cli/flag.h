#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/products.h"

namespace gputriage::cli {

// What follows a flag. Checking, help and completion all go by it.
struct FlagValue {
  enum class Kind { kNone, kText, kInteger, kNumber, kDuration, kChoice, kChoiceList, kInputPath, kOutputPath };

  Kind kind = Kind::kNone;
  std::string name;                // in the help: "FILE"
  std::vector<std::string> words;  // the choices; for other kinds, values worth completing
  std::optional<Product> product;  // of an output file

  bool IsFolder() const { return name == "DIR"; }
};

namespace takes {

FlagValue Nothing();
FlagValue Text(std::string name, std::vector<std::string> usual = {});
FlagValue Integer(std::string name = "N");
FlagValue Number(std::string name = "NUMBER");
FlagValue Duration();
// Without a name, the help shows the choices.
FlagValue OneOf(std::vector<std::string> choices, std::string name = "");
FlagValue SomeOf(std::vector<std::string> choices);  // with commas between
FlagValue InputPath(std::string name = "FILE", std::vector<std::string> built_in = {});
FlagValue OutputFile(Product product);
FlagValue OutputFolder();

}  // namespace takes

enum class Use { kOptional, kRepeatable, kRequired, kReplacesOperands };

struct Flag {
  std::string name;  // "--since"
  FlagValue value;
  std::string help;
  Use use = Use::kOptional;

  bool IsSwitch() const { return value.kind == FlagValue::Kind::kNone; }
  std::string Usage() const;  // "--since WHEN"
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

}  // namespace gputriage::cli
