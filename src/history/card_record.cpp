#include "history/card_record.h"

#include <fmt/core.h>

#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/number.h"

namespace gputriage::history {
namespace {

std::string FindCard(Database& history, const std::string& name) {
  std::vector<std::string> cards;
  const auto take = [&](const Row& row) { cards.push_back(row.Text(0)); };
  history.Run("SELECT card FROM cards WHERE uuid = ? OR serial = ?", {NormalizeUuid(name), name}, take);
  if (cards.size() > 1)
    throw UsageError(
        fmt::format("--gpu: the board {} carries {}. Give one of those.", Quoted(name), Printable(ListSome(cards, 8))));
  if (const std::size_t colon = name.find(':'); cards.empty() && colon != std::string::npos) {
    const std::string slot = name.substr(colon + 1);
    history.Run("SELECT card, host FROM seats WHERE gpu = ? OR pci = ? ORDER BY until DESC",
                {io::ParseInteger(slot), NormalizePci(slot)}, [&](const Row& row) {
                  if (SameHost(row.Text(1), name.substr(0, colon))) take(row);
                });
  }
  if (!cards.empty()) return cards.front();
  history.Run("SELECT host || ':' || coalesce(gpu, pci) FROM seats ORDER BY instr(?, host || ':') != 1 LIMIT 3", {name},
              take);
  throw UsageError(
      fmt::format("--gpu: there is no GPU {} in this evidence. Give a UUID, a serial number or HOST:INDEX{}.",
                  Quoted(name), cards.empty() ? "" : ", such as " + Printable(Join(cards, " or "))));
}

}  // namespace

CardRecord ReadCardRecord(Database& history, const std::string& name) {
  const std::string card = FindCard(history, name);
  CardRecord record;
  history.Run("SELECT uuid, serial, model FROM cards WHERE card = ?", {card}, [&](const Row& row) {
    record.identity = {.uuid = row.Text(0), .model = row.Text(2), .serial = row.Text(1)};
  });
  history.Run("SELECT host, gpu, pci, since, until FROM seats WHERE card = ? ORDER BY until", {card},
              [&](const Row& row) {
                record.seats.push_back({row.Text(0),
                                        {.index = row.MaybeWhole(1), .pci = row.Text(2)},
                                        row.Has(3) ? std::optional(Interval{row.Time(3), row.Time(4)}) : std::nullopt});
              });
  history.Run(
      "SELECT host, pci, since, until, is_dated, codes, name, lines, counts_against_card, "
      "(SELECT max(gpu) FROM seats WHERE card = own.card AND host = own.host AND coalesce(pci = own.pci, 1)), "
      "(SELECT count(*) FROM incidents WHERE host = own.host AND pci = own.pci AND card != own.card AND "
      "counts_against_card) "
      "FROM incidents AS own WHERE card = ? ORDER BY is_dated, since",
      {card}, [&](const Row& row) {
        const std::optional<Interval> when =
            row.Whole(4) != 0 ? std::optional(Interval{row.Time(2), row.Time(3)}) : std::nullopt;
        record.incidents.push_back({{row.Text(0), {.index = row.MaybeWhole(9), .pci = row.Text(1)}, when},
                                    row.Text(5),
                                    row.Text(6),
                                    row.Text(7),
                                    row.Whole(8) != 0,
                                    static_cast<std::size_t>(row.Whole(10))});
      });
  history.Run("SELECT name, value, at FROM counters WHERE card = ?", {card}, [&](const Row& row) {
    record.counters[row.Text(0)] = {row.Number(1), row.MaybeTime(2)};
  });
  history.Run("SELECT since, until FROM outages WHERE card = ?", {card}, [&](const Row& row) {
    record.outages.push_back({row.Time(0), row.Time(1)});
  });
  record.outages = Unite(std::move(record.outages));
  history.Run("SELECT job, at, gpu_hours_lost FROM killed_jobs WHERE card = ? ORDER BY at", {card},
              [&](const Row& row) {
                record.killed_jobs.push_back(
                    {row.Text(0), row.Time(1), row.Has(2) ? std::optional(row.Number(2)) : std::nullopt});
              });
  return record;
}

}  // namespace gputriage::history
