#include "io/packed_text.h"

#include <isa-l/igzip_lib.h>

#include <boost/beast/core/detail/base64.hpp>
#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <memory>
#include <vector>

namespace gputriage::io {

std::optional<std::string> UnpackText(std::string_view base64, std::size_t most_bytes) {
  constexpr std::size_t kGzipFrameBytes = 18;
  std::vector<std::uint8_t> packed(base64.size());
  packed.resize(boost::beast::detail::base64::decode(packed.data(), base64.data(), base64.size()).first);
  if (packed.size() < kGzipFrameBytes || packed.size() > most_bytes) return std::nullopt;
  const std::uint32_t size = boost::endian::load_little_u32(&packed[packed.size() - 4]);  // gzip ends with it
  if (size > most_bytes) return std::nullopt;
  std::string text(size, '\0');
  const auto state = std::make_unique<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_GZIP;
  state->next_in = packed.data();
  state->avail_in = static_cast<std::uint32_t>(packed.size());
  state->next_out = reinterpret_cast<std::uint8_t*>(text.data());
  state->avail_out = size;
  const bool whole = isal_inflate(state.get()) == ISAL_DECOMP_OK && state->block_state == ISAL_BLOCK_FINISH;
  return whole ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace gputriage::io
