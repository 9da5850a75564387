// Hugging Face Trainer's train_results.json and all_results.json, and trainer_state.json, whose log_history ends with
// the same totals.
#include "base/text.h"
#include "io/json_array_reader.h"
#include "io/number.h"
#include "model/resumed_run.h"
#include "sources/formats.h"

namespace gputriage::sources {
namespace {

// From the text of a flat object, which a JSON parser would refuse for the bare NaN that Python writes for a loss.
std::string_view MemberText(std::string_view object, const std::string& key) {
  const std::size_t colon = object.find(':', object.find('"' + key + '"'));
  if (colon == std::string_view::npos) return {};
  return object.substr(colon + 1, object.find_first_of(",}", colon) - colon - 1);
}

// The final train_loss is the loss summed since the last start, over all steps. So after a resume it falls short of the
// losses in the history, which the checkpoint carried over.
class LossHistory {
 public:
  void Add(std::string_view entry) {
    const std::string_view text = MemberText(entry, "loss");
    const auto step = io::ParseNumber(MemberText(entry, "step"));
    if (text.empty() || !step) return;
    const auto loss = io::ParseNumber(text);
    is_sound_ = is_sound_ && loss && *loss >= 0 && *step >= last_step_;
    sum_ += loss.value_or(0) * (*step - last_step_);
    last_step_ = *step;
  }

  // Nothing where the losses cannot tell.
  std::optional<bool> ShowsResume(std::string_view totals) const {
    constexpr double kSameWithin = 0.02;
    constexpr double kLeastMeanLoss = 0.005;  // they are logged to four decimals
    const auto loss = io::ParseNumber(MemberText(totals, "train_loss"));
    const auto steps = io::ParseNumber(MemberText(totals, "step"));
    if (!is_sound_ || !loss || !steps || sum_ <= kLeastMeanLoss * last_step_) return std::nullopt;
    return *loss * *steps < (1 - kSameWithin) * sum_;
  }

 private:
  double sum_ = 0;
  double last_step_ = 0;
  bool is_sound_ = true;
};

void Read(io::Input& input, SampleSink& sink) {
  io::JsonArrayReader document(input, {"log_history"});
  io::JsonBatch batch;
  std::string totals;
  LossHistory losses;
  int endings = 0;
  if (!document.NextDocument()) return;
  while (document.Next(batch)) {
    for (const std::string_view entry : batch.elements) {
      losses.Add(entry);
      if (!Contains(entry, "\"train_runtime\"")) continue;
      totals = entry;
      // Newer Trainers also put the running time beside each step's loss.
      if (Contains(entry, "\"train_loss\"")) ++endings;
    }
  }
  // The Trainer writes 0 for what it did not count.
  const auto figure = [&](const std::string& key) {
    auto value = io::ParseNumber(MemberText(totals, key));
    if (!value) value = io::ParseNumber(document.Member(key));
    return value && *value > 0 ? value : std::nullopt;
  };
  RunFacts& facts = sink.Facts();
  facts.duration_s = figure("train_runtime");
  if (!facts.duration_s) {
    input.Fail(0, "no train_runtime, so this is a checkpoint or an unfinished run", "",
               "Use the train_results.json or trainer_state.json that is written when training ends.");
  }
  input.CountRecords();
  const std::optional<bool> was_resumed = endings > 1 ? true : losses.ShowsResume(totals);
  if (was_resumed == true) {
    facts.setup[kResumedKey] = "yes";
    input.Warn(
        "The run was resumed from a checkpoint, so no work or throughput is given: the Trainer's totals include the "
        "earlier steps, and its duration does not.");
    return;
  }
  facts.flops = figure("total_flos");
  facts.tokens = figure("num_input_tokens_seen");
  if (facts.flops) input.Assume("The work is the Trainer's estimate.");
  if (!was_resumed) {
    input.Assume(
        "Unless trainer_state.json shows a resume, the run is taken to have had none. One would overstate the "
        "throughput.");
  }
  if (Contains(totals, "\"train_steps_per_second\"") || !document.Member("train_steps_per_second").empty()) {
    facts.samples_per_s = figure("train_samples_per_second");
  } else if (figure("train_samples_per_second")) {
    input.Warn(
        "train_samples_per_second is left out: Trainers too old to write train_steps_per_second put steps there.");
  }
}

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  return Trim(head).starts_with('{') && (Contains(head, "\"train_runtime\"") || Contains(head, "\"log_history\""));
}

}  // namespace

const Format kHfTrainer{"hf-trainer", Detect, Read};

}  // namespace gputriage::sources
