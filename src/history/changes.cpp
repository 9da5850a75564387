#include "history/changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/text.h"
#include "history/witness.h"
#include "report/findings/words.h"

namespace gputriage::history {
namespace {

constexpr const char* kStillOpen = "This is from the history. Nothing in this run's evidence shows that it has ended.";

struct Remembered {
  Finding finding;
  std::optional<TimeNs> as_of;
  std::vector<std::string> hosts;
  std::vector<std::string> needs;
  std::vector<std::string> merged_ids;
  bool is_met = false;   // by a finding of this run
  bool is_kept = false;  // in that finding's place
};

std::vector<std::string> LinesIn(const std::string& text) {
  const std::vector<std::string_view> lines = text.empty() ? std::vector<std::string_view>() : Split(text, '\n');
  return {lines.begin(), lines.end()};
}

Remembered RememberedOf(const Row& row) {
  Finding finding{.kind = Named(row.Text(1), Kind::kForgottenDrain),
                  .severity = Named(row.Text(2), Severity::kCritical),
                  .cause = Named(row.Text(4), Cause::kScheduler),
                  .stated_cause = row.Text(4),
                  .host = row.Text(5),
                  .gpu = {.index = row.MaybeWhole(6), .uuid = row.Text(7), .pci = row.Text(9), .serial = row.Text(8)},
                  .job_ids = LinesIn(row.Text(11)),
                  .first_seen = row.MaybeTime(12),
                  .last_seen = row.MaybeTime(13),
                  .symptom = StoredWords{row.Text(14), {}, row.Text(15), row.Text(16), row.Text(0)}};
  if (row.Text(3) == Name(State::kResolved)) finding.resolution = Resolution::kWentQuiet;
  if (row.Has(10)) finding.owner = row.Text(10);
  finding.gpus_at_stake = finding.severity == Severity::kCritical ? 1 : 0;
  return {std::move(finding), row.MaybeTime(18), LinesIn(row.Text(19)), LinesIn(row.Text(20)), LinesIn(row.Text(21))};
}

void AddMergedIds(const Finding& finding, std::set<std::string>& ids) {
  for (const Finding& part : finding.parts) {
    ids.insert(part.Id());
    AddMergedIds(part, ids);
  }
}

// The finding keeps its cost, and takes the name, the gravity and the advice of the fault.
void PutUnder(const Finding& fault, Finding& finding) {
  StoredWords words = std::get<StoredWords>(fault.symptom);
  words.evidence = {kStillOpen, "This run adds: " + report::WordsOf(finding).message};
  finding.symptom = std::move(words);
  if (finding.kind != Kind::kRepeatOffender) finding.kind = fault.kind;
  finding.severity = fault.severity;
  finding.cause = fault.cause;
  finding.stated_cause = fault.stated_cause;
  if (finding.gpu.uuid.empty()) finding.gpu = fault.gpu;
  finding.first_seen = fault.first_seen;
  finding.resolution.reset();
  finding.remedy = Remedy::kStated;
  finding.gpus_at_stake = std::max(finding.gpus_at_stake, fault.gpus_at_stake);
}

class FindingTracker {
 public:
  FindingTracker(Database& history, const diagnose::Evidence& evidence, const ledger::Cluster& cluster, int run)
      : history_(history), witness_(evidence, cluster), run_(run) {
    history.Run("SELECT * FROM findings WHERE state != 'resolved'", {},
                [&](const Row& row) { open_.emplace(row.Text(0), RememberedOf(row)); });
    // A problem keeps its id, but findings are joined differently as they grow, and one log may know a card's UUID
    // where another does not.
    for (auto& [id, remembered] : open_) {
      for (const std::string& merged : remembered.merged_ids) aliases_.emplace(merged, &remembered);
      for (const std::string& alias : SlotIds(remembered.finding, id)) aliases_.emplace(alias, &remembered);
    }
  }

  void Track(Finding& finding) {
    const std::string id = finding.Id();
    std::set<std::string> merged_ids;
    AddMergedIds(finding, merged_ids);
    const std::vector<std::string> hosts = witness_.HostsOf(finding);
    const std::optional<TimeNs> as_of = witness_.AsOf(hosts);
    const std::vector<Remembered*> earlier = OpenUnder(id, merged_ids, finding);
    std::optional<Remembered> ended;
    history_.Run("SELECT * FROM findings WHERE id = ? AND state = 'resolved'", {id},
                 [&](const Row& row) { ended = RememberedOf(row); });

    const Remembered* last = !earlier.empty() ? earlier.front() : ended ? &*ended : nullptr;
    const bool is_old_news = last != nullptr && as_of && last->as_of && ToStoredPrecision(*as_of) < *last->as_of;
    const bool has_nothing_later = last != nullptr && finding.last_seen && last->finding.last_seen &&
                                   ToStoredPrecision(*finding.last_seen) <= *last->finding.last_seen;
    finding.change = Change::kContinuing;
    if (earlier.empty() && ended && (is_old_news || has_nothing_later)) {
      // The evidence that ended it may be missing from this run's.
      if (!finding.resolution) finding.Resolve(Resolution::kWentQuiet);
      return;
    }
    if (is_old_news || KeepGraverFault(earlier, as_of, finding)) return;
    const bool is_graver = last != nullptr && finding.severity > last->finding.severity &&
                           (!earlier.empty() || last->finding.severity == Severity::kInfo);
    if (last == nullptr || is_graver) {
      finding.change = Change::kNew;
    } else if (!earlier.empty() && finding.resolution) {
      finding.change = Change::kEnded;
    } else if (earlier.empty() && (!finding.resolution || HappenedAgain(finding, *last))) {
      finding.change = Change::kReturned;
    }
    Store(finding, hosts, as_of, {merged_ids.begin(), merged_ids.end()});
    for (const Remembered* other : earlier) {
      if (other->finding.Id() != id) superseded_.insert(other->finding.Id());
    }
  }

  // Returns the hosts of the findings that stay open.
  std::vector<std::string> AddUnmet(bool only_waste, std::vector<Finding>& findings) {
    for (const std::string& id : superseded_)
      history_.Run("DELETE FROM findings WHERE id = ? AND last_run < ?", {id, run_});
    std::set<std::string> unheard;
    for (auto& [id, remembered] : open_) {
      if (remembered.is_met || (only_waste && remembered.finding.kind < Kind::kHungJob)) continue;
      Finding& finding = remembered.finding;
      const std::optional<TimeNs> as_of = witness_.AsOf(remembered.hosts);
      const bool is_later = !as_of || !remembered.as_of || ToStoredPrecision(*as_of) > *remembered.as_of;
      const auto resolution = is_later ? witness_.Clears(finding, remembered.hosts, remembered.needs) : std::nullopt;
      finding.change = resolution ? Change::kEnded : Change::kContinuing;
      if (resolution) {
        finding.Resolve(*resolution);
        history_.Run("UPDATE findings SET state = 'resolved', as_of = coalesce(?, as_of), last_run = ? WHERE id = ?",
                     {MomentOf(as_of), run_, id});
      } else {
        std::get<StoredWords>(finding.symptom).evidence = {kStillOpen};
      }
      if (finding.severity == Severity::kInfo) continue;
      if (!resolution) unheard.insert(remembered.hosts.begin(), remembered.hosts.end());
      findings.push_back(std::move(finding));
    }
    return {unheard.begin(), unheard.end()};
  }

 private:
  // A card's fault reaches back to its first incident, so it is the last one that tells.
  static bool HappenedAgain(const Finding& finding, const Remembered& ended) {
    const bool is_of_incidents = std::holds_alternative<DeviceFault>(finding.symptom);
    return finding.first_seen > ended.finding.last_seen ||
           (is_of_incidents && ended.as_of && finding.last_seen > ended.as_of);
  }

  // A fault's line leaves the window long before its card is mended. What is left of it, such as a GPU that is missing,
  // and any milder error of that card come under the same id, and must not replace it.
  bool KeepGraverFault(const std::vector<Remembered*>& earlier, std::optional<TimeNs> as_of, Finding& finding) {
    const auto graver = std::ranges::find_if(earlier, [&](const Remembered* open) {
      return !open->is_kept && witness_.Outlasts(open->finding, open->hosts, open->needs, finding);
    });
    if (graver == earlier.end()) return false;
    (*graver)->is_kept = true;
    PutUnder((*graver)->finding, finding);
    history_.Run(
        "UPDATE findings SET kind = ?, gpu_hours_lost = ?, as_of = coalesce(?, as_of), last_run = ? WHERE id = ?",
        {Name(finding.kind), finding.gpu_hours_lost, MomentOf(as_of), run_, finding.Id()});
    return true;
  }

  // The ids that it would have if its card were known only by its slot.
  static std::vector<std::string> SlotIds(const Finding& finding, const std::string& id) {
    std::vector<std::string> ids;
    const std::string& card = finding.gpu.uuid.empty() ? finding.gpu.serial : finding.gpu.uuid;
    const std::size_t at = card.empty() ? std::string::npos : id.find(card);
    for (const std::string& slot : {finding.gpu.pci, finding.gpu.index ? std::to_string(*finding.gpu.index) : ""}) {
      if (at != std::string::npos && !slot.empty())
        ids.push_back(std::string(id).replace(at, card.size(), fmt::format("{}/{}", ToLower(finding.host), slot)));
    }
    return ids;
  }

  std::vector<Remembered*> OpenUnder(const std::string& id, const std::set<std::string>& merged_ids,
                                     const Finding& finding) {
    std::vector<std::string> names = SlotIds(finding, id);
    names.insert(names.begin(), id);
    names.insert(names.end(), merged_ids.begin(), merged_ids.end());
    std::vector<Remembered*> found;
    for (const std::string& name : names) {
      if (const auto own = open_.find(name); own != open_.end()) found.push_back(&own->second);
    }
    if (const auto alias = aliases_.find(id); found.empty() && alias != aliases_.end()) found.push_back(alias->second);
    for (Remembered* remembered : found) remembered->is_met = true;
    return found;
  }

  void Store(const Finding& finding, const std::vector<std::string>& hosts, std::optional<TimeNs> as_of,
             const std::vector<std::string>& merged_ids) {
    std::vector<report::Step> action = report::ActionOf(finding);
    action.resize(2);
    history_.Run(
        "REPLACE INTO findings SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, coalesce(min(min(first_seen), "
        "?13), ?13), ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, "
        "coalesce(min(first_run), ?23), ?23, total(returns) + ?24 FROM findings WHERE id = ?1",
        {finding.Id(),
         Name(finding.kind),
         Name(finding.severity),
         Name(finding.Status()),
         report::CauseOf(finding),
         finding.host,
         finding.gpu.index,
         finding.gpu.uuid,
         finding.gpu.serial,
         finding.gpu.pci,
         finding.owner,
         Join(finding.job_ids, "\n"),
         MomentOf(finding.first_seen),
         MomentOf(finding.last_seen),
         report::WordsOf(finding).message,
         action[0].text,
         action[1].text,
         finding.gpu_hours_lost,
         MomentOf(as_of),
         Join(hosts, "\n"),
         Join(witness_.NeedsOf(finding), "\n"),
         Join(merged_ids, "\n"),
         run_,
         finding.change == Change::kReturned});
  }

  Database& history_;
  Witness witness_;
  int run_;
  std::map<std::string, Remembered> open_;
  std::map<std::string, Remembered*> aliases_;
  std::set<std::string> superseded_;
};

}  // namespace

std::vector<std::string> TrackFindings(Database& history, const diagnose::Evidence& evidence, int run, bool only_waste,
                                       diagnose::Diagnosis& diagnosis) {
  FindingTracker tracker(history, evidence, diagnosis.cluster, run);
  for (Finding& finding : diagnosis.findings) {
    if (!only_waste || finding.kind >= Kind::kHungJob) tracker.Track(finding);
  }
  return tracker.AddUnmet(only_waste, diagnosis.findings);
}

std::vector<Finding> OpenFindings(Database& history) {
  std::vector<Finding> findings;
  history.Run(
      "SELECT * FROM findings WHERE state != 'resolved' AND severity != 'info' ORDER BY gpu_hours_lost DESC, id", {},
      [&](const Row& row) {
        findings.push_back(RememberedOf(row).finding);
        findings.back().change = Change::kContinuing;
      });
  return findings;
}

}  // namespace gputriage::history
