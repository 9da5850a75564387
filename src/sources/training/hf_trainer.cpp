// Hugging Face Trainer's train_results.json and all_results.json, and trainer_state.json, whose log_history ends with
// the same totals.
#include "base/text.h"
#include "io/json_array_reader.h"
#include "io/number.h"
#include "sources/formats.h"

namespace gputriage::sources {
namespace {

// From the text of a flat object, which a JSON parser would refuse for the bare NaN that Python writes for a loss.
std::string_view MemberText(std::string_view object, const std::string& key) {
  const std::size_t colon = object.find(':', object.find('"' + key + '"'));
  if (colon == std::string_view::npos) return {};
  return object.substr(colon + 1, object.find_first_of(",}", colon) - colon - 1);
}

void Read(io::Input& input, SampleSink& sink) {
  io::JsonArrayReader document(input, {"log_history"});
  io::JsonBatch batch;
  std::string totals;
  if (!document.NextDocument()) return;
  while (document.Next(batch)) {
    for (const std::string_view entry : batch.elements) {
      if (Contains(entry, "\"train_runtime\"")) totals = entry;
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
  facts.flops = figure("total_flos");
  facts.tokens = figure("num_input_tokens_seen");
  if (facts.flops) {
    input.Assume(
        "The work is the Trainer's estimate. After a resume it counts earlier steps too, which the duration does not.");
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
