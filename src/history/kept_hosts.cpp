#include "history/kept_hosts.h"

#include "model/gpu_identity.h"

namespace gputriage::history {

std::vector<std::string> KeptSpellings(Database& history, const std::string& host) {
  if (history.NumberOf(
          "SELECT EXISTS (SELECT 1 FROM ledger WHERE host = ?1) OR EXISTS (SELECT 1 FROM seats WHERE host = ?1)",
          {host}) > 0)
    return {host};
  std::vector<std::string> spellings;
  // The slash follows the dot in ASCII.
  history.Run(
      "SELECT host FROM ledger WHERE host >= ?1 AND host < ?1 || '/' UNION "
      "SELECT host FROM seats WHERE host >= ?1 AND host < ?1 || '/'",
      {host.substr(0, ShortHostName(host).size())}, [&](const Row& row) {
        if (SameHost(row.Text(0), host)) spellings.push_back(row.Text(0));
      });
  return spellings;
}

std::string KeptHostName(Database& history, const ledger::Cluster& cluster, const std::string& host) {
  const std::vector<std::string> spellings = KeptSpellings(history, host);
  // A short name may fit hosts of several domains.
  return spellings.size() == 1 && cluster.Find(spellings[0]) == cluster.Find(host) ? spellings[0] : host;
}

}  // namespace gputriage::history
