#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/input_record.h"

// Which of the inputs that were not read whole may hide a fault. This is told from the records alone, because they are
// all that a shard stores. For the same reason, the phrases below must stay as stored shards have them.
namespace gputriage::ingest {

// How the reason in InputRecord::left_out begins.
inline constexpr std::string_view kSameContent = "the same content as";
inline constexpr std::string_view kTakenAsCopy = "taken to be a copy of";
inline constexpr std::string_view kOtherKind = "holds ";
inline constexpr std::string_view kOwnResult = "an earlier result of gputriage";
inline constexpr std::string_view kEmptyFile = "the file is empty";
inline constexpr std::string_view kJustRotated = "empty since it was rotated";
inline constexpr std::string_view kNoData = "the file holds no data";
inline constexpr std::string_view kNotRecognised = "not recognised as";
inline constexpr std::string_view kNotCollected = "not collected: ";  // a noun phrase follows
inline constexpr std::string_view kUnlistedFolder = "the folder cannot be listed";

// Keys of InputRecord::skipped_by_reason.
inline constexpr std::string_view kPartialAnswer = "partial answer";
inline constexpr std::string_view kCompressedDataCut = "compressed data cut short";

// Notes, pages, pictures and settings, which lie in most folders.
bool IsDocument(const std::string& path);

// Adds a phrase to provenance.unexamined for each such record, unless it is there.
void NoteUnexamined(std::span<const InputRecord> records, Provenance& provenance);

}  // namespace gputriage::ingest
