#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gputriage::sources {

std::optional<std::uint32_t> ParseWhole(std::string_view text);
// Removes the text before the separator, and that too.
std::string_view TakeUpTo(std::string_view& text, char separator);

// "CANCELLED" for "CANCELLED by 0", "CANCELLED+" and "CA". Empty for text that is no state.
std::string_view ParseJobState(std::string_view cell);

// "[days-]HH:MM:SS" or "MM:SS", in seconds.
std::optional<double> ParseElapsed(std::string_view cell);

// The GPUs in "cpu=2,gres/gpu:a100=8,gres/gpu=8". Nothing when a count cannot be read.
std::optional<int> GpusInTres(std::string_view cell);
// Whether it lists gres/shard or gres/mps, which a job gets instead of gres/gpu.
bool SharesGpus(std::string_view tres);
// The mean share of a card that the GPUs are: below 1 where a type is a MIG profile, as in "gres/gpu:a100_3g.20gb=1".
double CardShareInTres(std::string_view cell);
// The count of "gres/shard=2", or 0.
std::uint32_t ShardsInTres(std::string_view cell);
// Of a card, for a GPU type that is a MIG profile.
std::optional<double> MigShare(std::string_view type);
// The GPUs in "gpu:4" or "gpu:a100:4(S:0-1),nic:1".
std::optional<int> GpusInGres(std::string_view cell);

// For "status:signal".
inline bool IsNonzeroExit(std::string_view cell) { return cell.find_first_of("123456789") != std::string_view::npos; }

}  // namespace gputriage::sources
