#include "diagnose/silences.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "io/toml_config.h"

namespace gputriage::diagnose {

bool SilenceRule::Names(const Finding& finding, const std::string& finding_id) const {
  return (id.empty() || id == finding_id) && (kind.empty() || kind == Name(finding.kind)) &&
         (host.empty() || SameHost(host, finding.host)) && (owner.empty() || owner == finding.owner);
}

bool SilenceRule::CoversWholeHost(const std::string& name) const {
  return SameHost(host, name) && id.empty() && kind.empty() && owner.empty();
}

std::vector<SilenceRule> ReadSilences(const std::string& path) {
  io::ConfigTable::Keys kinds;
  for (int kind = 0; kind <= static_cast<int>(Kind::kForgottenDrain); ++kind)
    kinds.emplace_back(Name(static_cast<Kind>(kind)));
  std::vector<SilenceRule> rules;
  for (const io::ConfigTable& entry :
       io::ConfigTable::Load(path, {"silence"})
           .Tables("silence", {"id", "kind", "host", "owner", "severity", "reason", "until"})) {
    const SilenceRule& rule = rules.emplace_back(
        SilenceRule{entry.Text("id", ""), entry.Has("kind") ? entry.Choice("kind", kinds) : "", entry.Text("host", ""),
                    entry.Text("owner", ""),
                    entry.Choice("severity", {"warning", "critical"}, "critical") == "warning" ? Severity::kWarning
                                                                                               : Severity::kCritical,
                    entry.Text("reason"), entry.Time("until")});
    if (Trim(rule.reason).empty()) entry.Fail("reason", "must say why");
    for (const char* key : {"id", "host", "owner"}) {
      if (entry.Has(key) && Trim(entry.Text(key)).empty())
        entry.Fail(key, "is empty. Fill it in, or remove it to match any");
    }
    if (rule.host.find_first_of("[]{}(),;|*?^$+ ") != std::string::npos)
      entry.Fail("host", "must be one host's name, not a list or a pattern. Write an entry for each host");
    if (rule.id.empty() && rule.kind.empty() && rule.host.empty() && rule.owner.empty())
      entry.Fail("id", "is missing, and so are kind, host and owner. Such an entry would silence everything");
  }
  return rules;
}

void ApplySilences(const std::vector<SilenceRule>& rules, TimeNs now, SilenceMemory& memory,
                   std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (finding.resolution || rules.empty()) continue;
    const std::string id = finding.Id();
    for (const SilenceRule& rule : rules) {
      if ((rule.until && *rule.until <= now) || !rule.Names(finding, id)) continue;
      const std::string entry = fmt::format("{} {}", rule.until.value_or(0), rule.reason);
      const FirstSilenced& first =
          memory.try_emplace({id, entry}, FirstSilenced{finding.severity, finding.kind}).first->second;
      const bool is_worse = finding.severity > std::min(first.severity, rule.severity) ||
                            (finding.kind == Kind::kRepeatOffender && first.kind != finding.kind);
      finding.silence = {rule.reason, rule.until, is_worse};
      if (!is_worse) break;
    }
  }
}

}  // namespace gputriage::diagnose
