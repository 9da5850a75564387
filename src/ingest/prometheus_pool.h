#pragma once

#include <deque>
#include <future>
#include <memory>
#include <type_traits>
#include <vector>

#include "devices/prometheus_client.h"

namespace gputriage::ingest {

// A fifth of what a Prometheus runs at once by default, so that dashboards and rules keep theirs.
inline constexpr std::size_t kQueriesAtOnce = 4;

// Runs ask(client, i) for each i below `count`, a few at once, and gives the answers to take(i, answer) in order, on
// this thread. A failure is passed on in its turn. These threads only wait, so --threads does not limit them.
template <typename Ask, typename Take>
void AskInOrder(const devices::PrometheusClient& server, std::size_t count, const Ask& ask, const Take& take) {
  std::vector<std::unique_ptr<devices::PrometheusClient>> clients(kQueriesAtOnce);
  for (auto& client : clients) client = server.Sibling();
  std::deque<std::future<std::invoke_result_t<Ask, devices::PrometheusClient&, std::size_t>>> pending;
  for (std::size_t taken = 0, asked = 0; taken < count; ++taken) {
    for (; asked < count && pending.size() < kQueriesAtOnce; ++asked)
      pending.push_back(
          std::async(std::launch::async, [&, i = asked] { return ask(*clients[i % kQueriesAtOnce], i); }));
    take(taken, pending.front().get());
    pending.pop_front();
  }
}

}  // namespace gputriage::ingest
