// The opcodes are described in Python's pickletools module.
#include "sources/pytorch/pickle.h"

#include <fmt/core.h>

#include <bit>
#include <map>
#include <unordered_map>

#include "base/limits.h"

namespace gputriage::sources {
namespace {

using Kind = PickleNode::Kind;

constexpr std::size_t kMostValues = 8'000'000;  // some 200,000 entries

enum class Opcode : unsigned char {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kMemoize = 0x94,
  kFrame = 0x95,
};

std::string RefusedName(unsigned char opcode) {
  static const std::map<unsigned char, std::string_view> kNames = {{'0', "POP"},
                                                                   {'1', "POP_MARK"},
                                                                   {'2', "DUP"},
                                                                   {'B', "BINBYTES"},
                                                                   {'C', "SHORT_BINBYTES"},
                                                                   {'F', "FLOAT"},
                                                                   {'I', "INT"},
                                                                   {'L', "LONG"},
                                                                   {'P', "PERSID"},
                                                                   {'Q', "BINPERSID"},
                                                                   {'R', "REDUCE"},
                                                                   {'S', "STRING"},
                                                                   {'T', "BINSTRING"},
                                                                   {'U', "SHORT_BINSTRING"},
                                                                   {'V', "UNICODE"},
                                                                   {'b', "BUILD"},
                                                                   {'c', "GLOBAL"},
                                                                   {'d', "DICT"},
                                                                   {'g', "GET"},
                                                                   {'i', "INST"},
                                                                   {'l', "LIST"},
                                                                   {'o', "OBJ"},
                                                                   {'p', "PUT"},
                                                                   {0x81, "NEWOBJ"},
                                                                   {0x82, "EXT1"},
                                                                   {0x83, "EXT2"},
                                                                   {0x84, "EXT4"},
                                                                   {0x8b, "LONG4"},
                                                                   {0x8d, "BINUNICODE8"},
                                                                   {0x8e, "BINBYTES8"},
                                                                   {0x8f, "EMPTY_SET"},
                                                                   {0x90, "ADDITEMS"},
                                                                   {0x91, "FROZENSET"},
                                                                   {0x92, "NEWOBJ_EX"},
                                                                   {0x93, "STACK_GLOBAL"},
                                                                   {0x96, "BYTEARRAY8"},
                                                                   {0x97, "NEXT_BUFFER"},
                                                                   {0x98, "READONLY_BUFFER"}};
  const auto found = kNames.find(opcode);
  return found == kNames.end() ? fmt::format("0x{:02x}", opcode) : std::string(found->second);
}

class Unpickler {
 public:
  Unpickler(std::string_view bytes, const io::Input& input) : bytes_(bytes), input_(input) {}

  Pickle Run() {
    for (auto opcode = NextOpcode(); opcode != Opcode::kStop; opcode = NextOpcode()) {
      if (!PushScalar(opcode) && !BuildContainer(opcode) && !KeepBooks(opcode)) Refuse(opcode);
      if (pickle_.nodes.size() > kMostValues || stack_.size() > kMostValues || memo_.size() > kMostValues) {
        input_.Fail(0, "the pickle holds more than 8 million values", "", "Use a smaller TORCH_FR_BUFFER_SIZE.");
      }
    }
    pickle_.root = Top();
    return std::move(pickle_);
  }

 private:
  [[noreturn]] void Damaged(std::string_view what) const {
    input_.Fail(0, fmt::format("the pickle {} at byte {}", what, position_), "", "Copy or dump it again.");
  }

  [[noreturn]] void Refuse(Opcode opcode) const {
    input_.Fail(0,
                fmt::format("the pickle has the opcode {} at byte {}, and only plain data is read",
                            RefusedName(static_cast<unsigned char>(opcode)), position_ - 1),
                "", "Give the dump as PyTorch wrote it.");
  }

  std::string_view Take(std::uint64_t count) {
    if (count > bytes_.size() - position_) Damaged("is cut short");
    position_ += count;
    return bytes_.substr(position_ - count, count);
  }

  std::uint64_t LittleEndian(std::size_t count) {
    std::uint64_t value = 0;
    const std::string_view bytes = Take(count);
    for (std::size_t at = count; at-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[at]);
    return value;
  }

  Opcode NextOpcode() { return static_cast<Opcode>(LittleEndian(1)); }

  PickleNode& Push(Kind kind) {
    stack_.push_back(static_cast<std::uint32_t>(pickle_.nodes.size()));
    PickleNode& node = pickle_.nodes.emplace_back();
    node.kind = kind;
    return node;
  }

  // One that is too wide, such as an unsigned hash, becomes None.
  void PushSigned(std::size_t count) {
    if (count > 8) {
      Take(count);
      Push(Kind::kNone);
      return;
    }
    const std::size_t spare_bits = (64 - 8 * count) % 64;
    Push(Kind::kInteger).integer = static_cast<std::int64_t>(LittleEndian(count) << spare_bits) >> spare_bits;
  }

  bool PushScalar(Opcode opcode) {
    switch (opcode) {
      case Opcode::kNone:
        Push(Kind::kNone);
        break;
      case Opcode::kNewTrue:
        Push(Kind::kBoolean).integer = 1;
        break;
      case Opcode::kNewFalse:
        Push(Kind::kBoolean);
        break;
      case Opcode::kBinInt1:
        Push(Kind::kInteger).integer = static_cast<std::int64_t>(LittleEndian(1));
        break;
      case Opcode::kBinInt2:
        Push(Kind::kInteger).integer = static_cast<std::int64_t>(LittleEndian(2));
        break;
      case Opcode::kBinInt:
        PushSigned(4);
        break;
      case Opcode::kLong1:
        PushSigned(LittleEndian(1));
        break;
      case Opcode::kBinFloat:
        Push(Kind::kFloat).real = std::bit_cast<double>(__builtin_bswap64(LittleEndian(8)));
        break;
      case Opcode::kBinUnicode:
        Push(Kind::kString).text = Take(LittleEndian(4));
        break;
      case Opcode::kShortBinUnicode:
        Push(Kind::kString).text = Take(LittleEndian(1));
        break;
      default:
        return false;
    }
    return true;
  }

  std::uint32_t Top() const {
    if (stack_.empty()) Damaged("lacks a value");
    return stack_.back();
  }

  std::vector<std::uint32_t> Pop(std::size_t count) {
    if (count > stack_.size()) Damaged("lacks a value");
    std::vector<std::uint32_t> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<std::uint32_t> PopToMark() {
    if (marks_.empty() || marks_.back() > stack_.size()) Damaged("lacks a mark");
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return Pop(count);
  }

  void PushTuple(std::vector<std::uint32_t> items) { Push(Kind::kList).items = std::move(items); }

  void Extend(Kind kind, const std::vector<std::uint32_t>& items) {
    PickleNode& node = pickle_.nodes[Top()];
    if (node.kind != kind || (kind == Kind::kDict && items.size() % 2 != 0)) Damaged("has misplaced items");
    node.items.insert(node.items.end(), items.begin(), items.end());
  }

  bool BuildContainer(Opcode opcode) {
    switch (opcode) {
      case Opcode::kEmptyDict:
        Push(Kind::kDict);
        break;
      case Opcode::kEmptyList:
      case Opcode::kEmptyTuple:
        Push(Kind::kList);
        break;
      case Opcode::kTuple:
        PushTuple(PopToMark());
        break;
      case Opcode::kTuple1:
        PushTuple(Pop(1));
        break;
      case Opcode::kTuple2:
        PushTuple(Pop(2));
        break;
      case Opcode::kTuple3:
        PushTuple(Pop(3));
        break;
      case Opcode::kAppend:
        Extend(Kind::kList, Pop(1));
        break;
      case Opcode::kAppends:
        Extend(Kind::kList, PopToMark());
        break;
      case Opcode::kSetItem:
        Extend(Kind::kDict, Pop(2));
        break;
      case Opcode::kSetItems:
        Extend(Kind::kDict, PopToMark());
        break;
      default:
        return false;
    }
    return true;
  }

  void Recall(std::uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) Damaged("refers to a value that it never stored");
    stack_.push_back(found->second);
  }

  bool KeepBooks(Opcode opcode) {
    switch (opcode) {
      case Opcode::kProto:
        Take(1);
        break;
      case Opcode::kFrame:
        Take(8);
        break;
      case Opcode::kBinPut:
        memo_[LittleEndian(1)] = Top();
        break;
      case Opcode::kLongBinPut:
        memo_[LittleEndian(4)] = Top();
        break;
      case Opcode::kMemoize:
        memo_[memo_.size()] = Top();
        break;
      case Opcode::kBinGet:
        Recall(LittleEndian(1));
        break;
      case Opcode::kLongBinGet:
        Recall(LittleEndian(4));
        break;
      case Opcode::kMark:
        if (marks_.size() >= kMaxNesting) Damaged(fmt::format("is nested more than {} levels deep", kMaxNesting));
        marks_.push_back(stack_.size());
        break;
      default:
        return false;
    }
    return true;
  }

  std::string_view bytes_;
  const io::Input& input_;
  std::size_t position_ = 0;
  Pickle pickle_;
  std::vector<std::uint32_t> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, std::uint32_t> memo_;
};

}  // namespace

Pickle ParsePickle(std::string_view bytes, const io::Input& input) { return Unpickler(bytes, input).Run(); }

}  // namespace gputriage::sources
