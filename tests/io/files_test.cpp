#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "base/text.h"
#include "io/byte_source.h"
#include "io/line_reader.h"
#include "io/output_file.h"
#include "io/secret_file.h"
#include "io/temporary_file.h"
#include "io/unfinished_files.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::io {
namespace {

using std::string_literals::operator""s;
using testing::HasSubstr;
using testing::ThrowsMessage;
namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  // Packed by the format's own program.
  std::string Pack(std::string_view program, std::string_view content) const {
    const std::string command =
        fmt::format("{} -c {} > {}", program, ShellQuote(Write(content)), ShellQuote(Path("packed")));
    EXPECT_EQ(test::RunShell(command).status, 0) << command;
    return test::ReadFile(Path("packed"));
  }

  // Checks that the size of the reads makes no difference.
  void ExpectText(std::string_view bytes, std::string_view expected, bool ended_early = false) const {
    const std::string path = Write(bytes);
    for (const std::size_t step : {1UL, 3UL, 1000UL, 1UL << 20}) {
      const auto source = OpenText(path);
      std::string text;
      for (std::string part; !(part = ReadUpTo(*source, step)).empty();) text += part;
      EXPECT_TRUE(text == expected) << "reads of " << step << " gave " << text.size() << " bytes: " << Quoted(text);
      EXPECT_EQ(source->EndedEarly(), ended_early);
    }
  }

  std::string Write(std::string_view bytes) const { return dir_.Write("file", bytes); }
  std::string Path(const std::string& name) const { return dir_.Path(name); }

 private:
  test::ScratchDir dir_;
};

std::string RandomLines(int count) {
  Random random(1);
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format("{}\n", random.Next());
  return text;
}

TEST_F(Files, JoinedArchivesAreReadWhole) {
  const std::string long_text = RandomLines(10000);
  for (const std::string_view program : {"gzip", "zstd -q"}) {
    SCOPED_TRACE(program);
    ExpectText(Pack(program, "first\n") + Pack(program, long_text) + Pack(program, "") + Pack(program, "last\n"),
               "first\n" + long_text + "last\n");
  }
  ExpectText(Pack("gzip", "padded\n") + std::string(512, '\0'), "padded\n");
}

TEST_F(Files, GzipHeaderMaySpanTwoReads) {
  const std::string member = Pack("gzip", "row\n");
  for (std::size_t inside = 1; inside < member.size(); ++inside) {
    std::string bytes = member;
    bytes.resize((64 << 10) - inside, '\0');
    ExpectText(bytes + member, "row\nrow\n");
  }
}

TEST_F(Files, CutArchiveGivesItsStartAndAWarning) {
  const std::string text = RandomLines(30000);
  for (const std::string_view program : {"gzip", "zstd -q"}) {
    const std::string packed = Pack(program, text);
    Input input("cut", Write(packed.substr(0, packed.size() / 2)));
    std::string read;
    TextBlock block;
    for (BlockReader blocks(input); blocks.Next(block);) read += block.text;
    EXPECT_GT(read.size(), text.size() / 4) << program;
    EXPECT_TRUE(text.starts_with(read)) << program;
    EXPECT_THAT(input.Warnings(), testing::ElementsAre(HasSubstr("cut short")));
  }
}

TEST_F(Files, WrongGzipChecksumIsNoticed) {
  std::string packed = Pack("gzip", "row\n");
  ++packed[packed.size() - 6];
  ExpectText(packed, "row\n", true);
}

TEST_F(Files, EncodingsBecomeUtf8) {
  const std::string text = "temp °C 🔥,65\r\n";
  for (const std::string_view order : {"LE", "BE"}) {
    const std::string program = fmt::format("iconv -f UTF-8 -t UTF-16{}", order);
    ExpectText(Pack(program, text), text);
    ExpectText(Pack("gzip", Pack(program, "\uFEFF" + text)), text);
  }
  ExpectText(text, text);
  std::string long_line = "\uFEFFx";
  for (int i = 0; i < 100'000; ++i) long_line += "🔥x";
  ExpectText(Pack("iconv -f UTF-8 -t UTF-16LE", long_line), long_line.substr(3));
  ExpectText("\uFEFFa\n\uFEFFb\n", "a\nb\n");
  ExpectText(Pack("iconv -f UTF-8 -t WINDOWS-1252", "°C – 5 € Tromsø"), "°C – 5 € Tromsø");
  ExpectText(std::string(1000, 'x') + "\xb0" + std::string(1000, 'y'),
             std::string(1000, 'x') + "°" + std::string(1000, 'y'));
  ExpectText("a\rb\r", "a\nb\n");
  ExpectText("", "");
}

TEST_F(Files, AppendedTextMayHaveAnotherEncoding) {
  const std::string text = "2026-03-14 12:00:00,gpu07,65 °C,300.25,1980,70000,0x0000\r\n";
  for (const std::string_view order : {"LE", "BE"}) {
    const std::string program = fmt::format("iconv -f UTF-8 -t UTF-16{}", order);
    const std::string wide = Pack(program, "\uFEFF" + text);
    ExpectText(fmt::format("{0}{1}{0}{0}{1}", wide, text), fmt::format("{0}{0}{0}{0}{0}", text));
    const std::string twice = text + text;
    ExpectText(text + Pack(program, twice), text + twice);
    ExpectText(Pack(program, "\uFEFF温度上限电源风扇转速节点名称\n上\n"), "温度上限电源风扇转速节点名称\n上\n");
  }
}

TEST_F(Files, WhatNobodySeesIsDropped) {
  const std::string filler(300, 'x');
  ExpectText(filler + "\x1b[01;31m\x1b[Kred\x1b(B\x1b[m" + filler + "\n\x1a", filler + "red" + filler + "\n");
  ExpectText("\x1b]0;ann@gpu07: ~\a$ a\n\x1b[?2004l\r\x1b]8;;link\x1b\\b\x1b[0m\r\n", "$ a\nb\r\n");
  ExpectText("a\x1b[3\nb\x1b]\nc\x1b", "a[3\nb]\nc");
  ExpectText("\u200Ba\u00A0b\u202Fc\u202A1\u202C\u200E\xa0", "a b c1 ");
}

TEST_F(Files, NulRunsNeverJoinOrShortenRows) {
  const std::string hole(5000, '\0');
  ExpectText("1,213\n" + hole + "2,214\n" + hole, "1,213\n2,214\n");
  ExpectText("1,21" + hole + "2,214\n", "1,21\uFFFD\n2,214\n");
  ExpectText("1,213\n2,21" + hole + "3\0,\0007\0\n\0"s, "1,213\n2,21\uFFFD\n3,7\n");
  ExpectText("1,213\n2,21" + hole + "\0003\0\n"s, "1,213\n2,21\uFFFD\n3\n");
  ExpectText("\177ELF\2\1\1\0\0\0\3\0\xff"s, "\177ELF\2\1\1\0\0\0\3\0\xff"s);
}

TEST_F(Files, SecretsAreReadAsWindowsWritesThem) {
  for (const std::string& bytes : {"u:p w\r\r\n"s, "\n\"u:p w\" \r\n"s, "\uFEFFu:p w\u00A0\rmore"s,
                                   Pack("iconv -f UTF-8 -t UTF-16", "u:p w\r\n")}) {
    EXPECT_THAT(ReadCredentialsFile("--file", Write(bytes)), testing::FieldsAre("u", "p w")) << Quoted(bytes);
  }
  EXPECT_EQ(ReadTokenFile("--file", Write("Bearer abc\n")), "abc");
  EXPECT_THROW(ReadTokenFile("--file", Write("{\\rtf1\\ansi\nabc")), UsageError);
  EXPECT_THROW(ReadTokenFile("--file", "/dev/zero"), UsageError);
}

TEST_F(Files, UnreadablePathsAreNamed) {
  EXPECT_THAT([&] { OpenText(Path("absent")); }, ThrowsMessage<InputError>(HasSubstr("absent: cannot be opened")));
  EXPECT_THROW(OpenText(Path("")), InputError);
}

TEST_F(Files, LinesAreNumberedAndLimited) {
  Input input("log", Write("a\r\n\n" + std::string(kMaxLineBytes, 'x') + "\nlast"));
  LineReader lines(input);
  std::vector<std::size_t> sizes;
  for (std::string_view line; lines.Next(line);) sizes.push_back(line.size());
  EXPECT_THAT(sizes, testing::ElementsAre(1, 0, kMaxLineBytes, 4));
  EXPECT_EQ(lines.LineNumber(), 4);
  EXPECT_TRUE(lines.Unterminated());

  Input too_long("log", Write("a\n" + std::string(kMaxLineBytes + 1, 'x') + "\n"));
  const auto read_all = [&] {
    LineReader reader(too_long);
    for (std::string_view line; reader.Next(line);) {
    }
  };
  EXPECT_THAT(read_all, ThrowsMessage<InputError>(HasSubstr("log:2: a line is longer than 16 MiB")));
}

TEST_F(Files, OutputAppearsOnlyAtCommit) {
  const std::string path = Write("old");
  const std::string content = RandomLines(30000);
  OutputFile(path).Write(content);
  EXPECT_EQ(test::ReadFile(path), "old");
  OutputFile file(path);
  file.Write("head\n");
  file.Write(content);
  file.Commit();
  EXPECT_TRUE(test::ReadFile(path) == "head\n" + content);
  EXPECT_EQ(std::distance(fs::directory_iterator(Path("")), {}), 1);
}

TEST_F(Files, OutputKeepsLinksAndModes) {
  const std::string path = Write("old");
  fs::permissions(path, fs::perms::owner_all);
  fs::create_symlink(path, Path("link"));
  WriteWholeFile(Path("link"), "new");
  EXPECT_EQ(test::ReadFile(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  EXPECT_THROW(WriteWholeFile(Path("absent/file"), ""), UsageError);
  EXPECT_THROW(WriteWholeFile(Path(""), ""), UsageError);
}

TEST(TemporaryFile, ReadsBackByOffsetAndPath) {
  TemporaryFile file;
  file.Append("abc");
  file.Append("def");
  std::string part(3, ' ');
  file.ReadAt(2, part.data(), part.size());
  EXPECT_EQ(part, "cde");
  EXPECT_EQ(file.SizeBytes(), 6);
  EXPECT_EQ(test::ReadFile(file.Path()), "abcdef");
  EXPECT_THROW(file.ReadAt(5, part.data(), part.size()), SystemError);
}

TEST(UnfinishedFilesDeathTest, AreRemovedWhenASignalEndsTheProgram) {
  const test::ScratchDir dir;
  const std::string finished = dir.Write("finished", "a");
  const std::string unfinished = dir.Write("unfinished", "a");
  const auto interrupt = [&] {
    std::signal(SIGINT, SIG_DFL);
    RemoveIfKilled(finished);
    RemoveIfKilled(unfinished);
    KeepIfKilled(finished);
    std::raise(SIGINT);
  };
  EXPECT_EXIT(interrupt(), testing::KilledBySignal(SIGINT), "");
  EXPECT_TRUE(fs::exists(finished));
  EXPECT_FALSE(fs::exists(unfinished));
}

}  // namespace
}  // namespace gputriage::io
