#pragma once

#include <string>
#include <string_view>

namespace gputriage::cli {

// What an output flag writes.
enum class Product { kPage, kTidyTable, kShard, kHeatModel, kServingProfile, kTimeline };

std::string_view Name(Product product);
// Whether this or an earlier release wrote the file as that product. False for a file that cannot be read.
bool Holds(const std::string& path, Product product);

}  // namespace gputriage::cli
