#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "io/json.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "sources/inspection.h"
#include "sources/patterns.h"

// `dcgmi diag` and `dcgmi health`, as tables or as JSON, from DCGM 2 to 4.
namespace gputriage::sources {
namespace {

constexpr std::size_t kMostVerdictBytes = std::size_t{64} << 20;

// What one test or watch said of one GPU, or of the node.
struct Verdict {
  std::string test;
  std::optional<int> gpu;
  bool has_failed = false;
  std::string reason;
};

bool IsBad(std::string_view status) {
  const std::string lower = ToLower(status);
  return lower.starts_with("fail") || lower.starts_with("warn");
}

bool IsFailure(std::string_view status) { return ToLower(status).starts_with("fail"); }

bool IsVerdicts(std::string_view head, const io::ReadOptions& /*options*/) {
  static const Pattern heading(R"(\| Diagnostic +\| Result|Health Monitor Report|"DCGM (GPU )?Diagnostic")");
  return (Contains(head, "Diagnostic") || Contains(head, "Health Monitor")) && heading.Find(head);
}

class VerdictTable {
 public:
  explicit VerdictTable(io::Input& input) : input_(input) {}

  void Take(std::string_view line) {
    const std::vector<std::string_view> cells = Split(line, '|');
    if (cells.size() != 4) return;
    const std::string_view name = Trim(cells[1]);
    const std::string_view value = Trim(cells[2]);
    static const Pattern status(
        R"(^(?:GPU ?(\d+): )?(Pass|Fail(?:ure)?|Warn(?:ing)?|Skip|Healthy)(?: - (?:All|GPUs?: ([\d, ]+)))?$)");
    static const Pattern entity(R"(^-> (\d+)$|^GPU ID: (\d+))");
    if (const Groups gpu = entity.Find(name)) watched_gpu_ = AsGpuIndex(gpu.Whole(1) + gpu.Whole(2));
    const bool is_note = name.starts_with("Warning") || name.starts_with("Error") || name.starts_with("Info");
    if (const Groups found = is_note ? Groups() : status.Find(value)) {
      TakeStatus(name, found);
    } else if (is_note) {
      is_explaining_ = !name.starts_with("Info");
      static const Pattern named(R"(GPU ?(\d+))");
      const Groups gpu = named.Find(name) ? named.Find(name) : named.Find(value.substr(0, 8));
      explained_gpu_ = AsGpuIndex(io::ParseInteger(gpu[1]));
      Explain(" ");
    } else if (!name.empty()) {
      is_explaining_ = false;
    }
    if (!is_explaining_ || value.empty() || status.Find(value)) return;
    const std::string_view text = cells[2].substr(1, cells[2].find_last_not_of(' '));
    Explain(text);
    // The diagnostic's table breaks a full line in the middle of a word, and the health report between words.
    if (watched_gpu_ || text.size() + 3 < cells[2].size()) Explain(" ");
  }

  std::vector<Verdict> Finish() && { return std::move(verdicts_); }

 private:
  void TakeStatus(std::string_view name, const Groups& found) {
    input_.CountRecords();
    if (!name.empty()) {
      test_ = name.substr(std::min(name.find_first_not_of("-> "), name.size()));
      // DCGM's health report gives a verdict for the node and for each GPU before that of the system to blame.
      if (!verdicts_.empty() && name.starts_with("->") && verdicts_.back().reason.empty()) verdicts_.pop_back();
      first_of_test_ = verdicts_.size();
    }
    is_explaining_ = name.starts_with("->");
    explained_gpu_.reset();
    if (!IsBad(found[2])) return;
    // DCGM 4 gives the test's verdict, and then each GPU's.
    if (!found[1].empty() && verdicts_.size() == first_of_test_ + 1 && !verdicts_.back().gpu) verdicts_.pop_back();
    for (const std::string_view gpu : Split(found[1].empty() ? found[3] : found[1], ','))
      verdicts_.push_back({test_, gpu.empty() ? watched_gpu_ : AsGpuIndex(io::ParseInteger(gpu)), IsFailure(found[2])});
  }

  void Explain(std::string_view text) {
    for (std::size_t i = first_of_test_; i < verdicts_.size() && is_explaining_; ++i) {
      if (!explained_gpu_ || !verdicts_[i].gpu || verdicts_[i].gpu == explained_gpu_) verdicts_[i].reason += text;
    }
  }

  io::Input& input_;
  std::vector<Verdict> verdicts_;
  std::string test_;
  std::size_t first_of_test_ = 0;
  std::optional<int> watched_gpu_;
  std::optional<int> explained_gpu_;
  bool is_explaining_ = false;
};

void ReadResult(const std::string& test, io::JsonValue result, std::vector<Verdict>& verdicts) {
  const std::string_view status = result.Member("status").String().value_or("");
  if (!IsBad(status)) return;
  std::string reason(result.Member("warnings").String().value_or(""));
  result.Member("warnings").ForEachItem([&](io::JsonValue warning) {
    reason.append(warning.Member("warning").String().value_or(warning.String().value_or(""))).append(" ");
  });
  std::string gpus(result.Member("gpu_ids").String().value_or(""));
  for (const char* key : {"gpu_id", "entity_id"}) {
    if (const auto number = result.Member(key).NumberOrNumeral()) gpus = std::to_string(*number);
  }
  if (result.Member("entity_group").String().value_or("GPU") != "GPU") gpus.clear();
  for (const std::string_view gpu : Split(gpus, ','))
    verdicts.push_back({test, AsGpuIndex(io::ParseInteger(gpu)), IsFailure(status), reason});
}

// The health report's JSON is its table: each row has a "value", and "children" or an "overflow" of text.
void ReadHealthRows(io::JsonValue rows, std::optional<int> gpu, io::Input& input, std::vector<Verdict>& verdicts) {
  rows.ForEachMember([&](std::string_view name, io::JsonValue row) {
    const std::size_t before = verdicts.size();
    const std::optional<int> own = AllDigits(name) ? AsGpuIndex(io::ParseInteger(name)) : gpu;
    ReadHealthRows(row.Member("children"), own, input, verdicts);
    const std::string_view status = row.Member("value").String().value_or("");
    input.CountRecords();
    if (!IsBad(status) || verdicts.size() > before) return;
    verdicts.push_back({std::string(name), own, IsFailure(status)});
    row.Member("overflow").ForEachItem([&](io::JsonValue text) {
      verdicts.back().reason += text.String().value_or("");
    });
  });
}

std::vector<Verdict> ReadJsonVerdicts(io::Input& input, std::string_view text, Inspections& found) {
  io::JsonParser parser;
  const io::JsonValue root = parser.Parse(text.substr(0, text.rfind('}') + 1));
  if (!root.Exists()) input.Fail(0, "dcgmi's JSON is cut short or damaged", "", "Save its output again.");
  std::vector<Verdict> verdicts;
  ReadHealthRows(root.Member("body"), std::nullopt, input, verdicts);
  if (verdicts.size() > 1) std::erase_if(verdicts, [](const Verdict& one) { return one.test == "Overall Health"; });
  for (const io::JsonValue report : {root.Member("DCGM GPU Diagnostic"), root.Member("DCGM Diagnostic")}) {
    if (const auto error = report.Member("runtime_error").String()) {
      found.stated.push_back({.ailment = Ailment::kTestDidNotRun, .part = "dcgmi diag", .quote = std::string(*error)});
      input.CountRecords();
    }
    report.Member("test_categories").ForEachItem([&](io::JsonValue category) {
      category.Member("tests").ForEachItem([&](io::JsonValue test) {
        const std::string name(test.Member("name").String().value_or(""));
        const std::size_t before = verdicts.size();
        test.Member("results").ForEachItem([&](io::JsonValue result) { ReadResult(name, result, verdicts); });
        if (verdicts.size() == before) ReadResult(name, test.Member("test_summary"), verdicts);
        input.CountRecords();
      });
    });
  }
  return verdicts;
}

// Persistence mode, or a GPU that was in use, says nothing against the hardware.
bool OnlyWantsSetting(const Verdict& verdict) {
  static const Pattern setting(R"((?i)persistence ?mode|graphics processes|environment variable)");
  static const Pattern fault(R"((?i)\b(remap|retire|ecc|xid|inforom|fabric|nvlink))");
  const std::string text = verdict.test + " " + verdict.reason;
  return setting.Find(text) && !fault.Find(text);
}

void ReadVerdicts(io::Input& input, Inspections& found) {
  const std::string text = io::ReadUpTo(*input.OpenText(), kMostVerdictBytes);
  std::vector<Verdict> verdicts;
  if (const std::size_t json = text.starts_with('{') ? 0 : text.find("\n{"); json != std::string::npos) {
    verdicts = ReadJsonVerdicts(input, std::string_view(text).substr(json), found);
  } else {
    VerdictTable table(input);
    for (const std::string_view line : Split(text, '\n')) table.Take(line);
    verdicts = std::move(table).Finish();
    if (!Trim(text.substr(text.rfind("\n|") + 1)).ends_with('+') && !Contains(text.substr(text.rfind("\n|") + 1), "-+"))
      input.Skip("the table is cut short", 0, "");
  }
  for (const Verdict& verdict : verdicts) {
    const std::vector<std::string_view> words = SplitWords(verdict.reason);
    found.stated.push_back({.ailment = OnlyWantsSetting(verdict) ? Ailment::kTestWantsSetting
                                       : verdict.has_failed      ? Ailment::kTestFailed
                                                                 : Ailment::kTestWarned,
                            .gpu = {.index = verdict.gpu},
                            .part = verdict.test,
                            .quote = Join({words.begin(), words.end()}, " ")});
  }
}

}  // namespace

const InspectionFormat kDcgmiVerdicts{"dcgmi-diag", "dcgm_tests", IsVerdicts, ReadVerdicts};

}  // namespace gputriage::sources
