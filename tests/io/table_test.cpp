#include "io/table.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "io/number.h"
#include "io/temporary_file.h"
#include "support/property.h"

namespace gputriage::io {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::ThrowsMessage;
using Names = std::vector<std::string>;
using Rows = std::vector<Names>;

TEST(Number, ReadsBothDecimalMarksAndThousands) {
  EXPECT_EQ(ParseNumber(" -1.5e3 "), -1500);
  EXPECT_EQ(ParseNumber("+.5"), 0.5);
  EXPECT_EQ(ParseNumber("1,234,567.5"), 1234567.5);
  EXPECT_EQ(ParseNumber("1'234"), 1234);
  EXPECT_EQ(ParseNumber("1,234", true), 1.234);
  EXPECT_EQ(ParseNumber("1.5", true), 1.5);
  EXPECT_EQ(ParseNumber("1.234,5", true), 1234.5);
  EXPECT_EQ(ParseNumber("1\u00A0234,5", true), 1234.5);
  EXPECT_EQ(ParseNumber("1,5E+03", true), 1500);
  EXPECT_FALSE(ParseNumber("1.234", true));
  for (const std::string_view text :
       {"", "-", ".", "1,5", "0,123", "1234,567", "1.2.3", "1 2", "--1", "nan", "inf", "1e999", "5 W", "0x10"}) {
    EXPECT_FALSE(ParseNumber(text)) << text;
  }
}

TEST(Number, RoundsAsStrtodDoes) {
  test::CheckProperty([] {
    const auto digits = rc::gen::resize(
        18, rc::gen::nonEmpty(rc::gen::container<std::string>(rc::gen::elementOf(std::string("0123456789")))));
    const std::string text = *digits + "." + *digits;
    RC_ASSERT(ParseNumber(text).value_or(-1) == std::strtod(text.c_str(), nullptr));
    RC_ASSERT(ParseQuantity(text + " W").value_or(Quantity{-1}).value == std::strtod(text.c_str(), nullptr));
  });
}

TEST(Number, ReadsIntegersUnitsAndGaps) {
  EXPECT_EQ(ParseInteger("-12.0"), -12);
  EXPECT_EQ(ParseInteger("9007199254740993"), 9007199254740993);
  for (const std::string_view text : {"12.5", "1.000", "1,000", "9223372036854775808", "1e3", ""})
    EXPECT_FALSE(ParseInteger(text)) << text;
  const auto quantity = [](std::string_view text) { return ParseQuantity(text).value_or(Quantity{}); };
  EXPECT_THAT(quantity("213.07 W"), testing::FieldsAre(213.07, "W"));
  EXPECT_THAT(quantity("100%"), testing::FieldsAre(100, "%"));
  EXPECT_THAT(quantity("81,559 MiB"), testing::FieldsAre(81559, "MiB"));
  EXPECT_THAT(quantity("-3  °C "), testing::FieldsAre(-3, "°C"));
  EXPECT_FALSE(ParseQuantity("213,07 W"));
  for (const std::string_view text : {" ", "[Not Supported]", "n/A", "NULL", "-", "#N/A"})
    EXPECT_TRUE(IsMissingCell(text)) << text;
  for (const std::string_view text : {"0", "-1", "nano"}) EXPECT_FALSE(IsMissingCell(text)) << text;
}

// The copy has no spare bytes, so that a sanitizer sees any read past the end.
Rows Scan(std::string_view text, char delimiter = ',') {
  const std::vector<char> exact(text.begin(), text.end());
  Rows rows;
  for (RowScanner scanner({exact.data(), exact.size()}, {delimiter}); scanner.Next();)
    rows.emplace_back(scanner.Cells().begin(), scanner.Cells().end());
  return rows;
}

TEST(RowScanner, TrimsUnquotesAndPassesOverEmptyRows) {
  EXPECT_EQ(Scan("a, b ,\r\n\n,,\n c"), (Rows{{"a", "b", ""}, {"c"}}));
  EXPECT_EQ(Scan("1, \"a,\"\"b\"\"\" ,\"x\ny\",\"\"\r\n"), (Rows{{"1", "a,\"b\"", "x\ny", ""}}));
  EXPECT_EQ(Scan("\t\"a\"\t\tb\n", '\t'), (Rows{{"", "a", "", "b"}}));
}

TEST(RowScanner, StrayQuoteStaysInItsRow) {
  EXPECT_EQ(Scan("\"a,1\n19\" rack,2\n\"c\",3\n\"d,4\n"),
            (Rows{{"\"a", "1"}, {"19\" rack", "2"}, {"c", "3"}, {"\"d", "4"}}));
  EXPECT_EQ(Scan("\"a\n" + std::string(kMaxMultilineCellBytes, 'x') + "\nb\"\n").size(), 3);
}

TEST(RowScanner, ReadsBackWhatWasWritten) {
  test::CheckProperty([] {
    const char delimiter = *rc::gen::elementOf(std::string(",;\t|"));
    const auto letters = rc::gen::elementOf(std::string(*rc::gen::arbitrary<bool>() ? "ab \"\n,;" : "ab 1"));
    const auto cell = rc::gen::map(rc::gen::container<std::string>(letters),
                                   [](const std::string& text) { return "<" + text + ">"; });
    const auto rows =
        *rc::gen::resize(12, rc::gen::container<Rows>(rc::gen::nonEmpty(rc::gen::container<Names>(cell))));
    std::string text;
    for (Names row : rows) {
      for (std::string& written : row) {
        if (written.find_first_of("\"\n,;") == std::string::npos) continue;
        const auto parts = Split(written, '"');
        written = '"' + Join({parts.begin(), parts.end()}, "\"\"") + '"';
      }
      text += Join(row, std::string{delimiter, ' '}) + "\r\n";
    }
    RC_ASSERT(Scan(text, delimiter) == rows);
  });
}

TEST(BlockReader, AnyBlockSizeGivesTheSameRows) {
  test::CheckProperty(
      [] {
        const std::string text =
            "\n" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab,,;\"\" \r\n\n")));
        TemporaryFile file;
        file.Append(text);
        Input input("table", file.Path());
        Rows rows;
        TextBlock block;
        for (BlockReader blocks(input, true, *rc::gen::inRange<std::size_t>(1, 40)); blocks.Next(block);) {
          for (const Names& row : Scan(block.text)) rows.push_back(row);
        }
        RC_ASSERT(rows == Scan(text));
      },
      3000);
}

// A table with the columns time and power, read as a format's reader would.
class Table {
 public:
  explicit Table(std::string_view text, const ReadOptions& options = {}) : input_("t.csv", file_.Path(), options) {
    file_.Append(text);
    layout_ = DetectTable(
                  text, [](const Names& names) { return FindColumn(names, {"power"}).has_value(); }, options.columns)
                  .value_or(TableLayout{});
  }

  std::vector<double> Power() {
    const std::size_t column = FindColumn(layout_.header, {"power"}).value_or(99);
    std::vector<double> values;
    for (TableReader rows(input_, layout_); rows.Next();) values.push_back(rows.Number(column).value_or(-1));
    return values;
  }
  DateOrder Order() { return ResolveDateOrder(input_, layout_, 0); }
  const Input& Account() const { return input_; }

 private:
  TemporaryFile file_;
  Input input_;
  TableLayout layout_;
};

TEST(Table, SavedFormsGiveTheSameValues) {
  for (const std::string_view text :
       {"time,power\n1,1.5\n2,1234\n", "time,power\n1,1.5\n2,1234", "TIME;Power\r\n1;1,5\r\n;\r\n2;1234\r\n",
        "time\tpower\n1\t1,5\n2\t1.234,0\n", "time|power|\n1|1.5|\n2|1234|\n", "time,power\n1,\"1,5\"\n2,1234\n",
        "time,power\n1,1.5\n2,\"1,234\"\n", "sep=;\ntime;power\n1;1.5\n2;1234\n",
        "Power\nExported today, by me\n\ntime,power\n1,1.5\n2,1234\n", "Power;\ntime;power\n1;1,5\n2;1234\n",
        "time,power\n1,1.5,\n2,1234,\n", "time,power,\n1,1.5\n2,1234\n", ",time,power\n0,1,1.5\n1,2,1234\n",
        "time,power\n1,7,1.5\n2,8,1234\n", "time,power\n1,1.5\n# restarted, again\ntime,power\n2,1234\n"}) {
    Table table(text);
    EXPECT_THAT(table.Power(), ElementsAre(1.5, 1234)) << text;
    EXPECT_EQ(table.Account().Record().skipped, 0) << text;
    EXPECT_THAT(table.Account().Warnings(), IsEmpty()) << text;
  }
}

TEST(Table, DoubtfulThousandsAreNeverSilent) {
  for (const std::string_view text :
       {"time,power\n1,\"1,234\"\n", "time;power\n1;1,234\n", "time;power\n1;1.234\n", "time\tpower\n1\t1,234\n",
        "time\tpower\n1\t1.234\n", "time;power\n1,5;1.234\n"}) {
    Table table(text);
    table.Power();
    EXPECT_THAT(table.Account().Warnings(), ElementsAre(HasSubstr("column \"power\""))) << text;
  }
}

TEST(Table, ColumnsNameOrRename) {
  const ReadOptions named{.columns = {"time", "power"}};
  EXPECT_THAT(Table("1;1,5\n2;3\n", named).Power(), ElementsAre(1.5, 3));
  EXPECT_THAT(Table("1;1,5\n2;3,5\n", named).Power(), ElementsAre(1.5, 3.5));
  EXPECT_THAT(Table("t,p\n1,5\n", named).Power(), ElementsAre(5));
  EXPECT_THAT(Table("power,time\n1,5\n", named).Power(), ElementsAre(1));
  EXPECT_THAT(Table("t,P (W)\n1,5\nt,P (W)\n2,6\n", {.columns = {"p_w=power"}}).Power(), ElementsAre(5, 6));
  EXPECT_FALSE(DetectTable("a,b\n1,2\n", [](const Names&) { return false; }));
  EXPECT_EQ(NormalizeName(" GPU Temp (°C)"), "gpu_temp_c");
}

TEST(Table, DamagedRowsAreCountedOrRefused) {
  const std::string text = "time,power\n\"a\nb\",1.25\n2\n3,1.25\n4,1.25\n5,1.25\n6,1.25\n7,1.2";
  Table table(text);
  EXPECT_EQ(table.Power(), std::vector(5, 1.25));
  EXPECT_THAT(table.Account().Record().skipped_by_reason,
              ElementsAre(Pair("cut short", 1), Pair("wrong number of cells", 1)));
  EXPECT_EQ(table.Account().FirstSkipped(), "line 4: \"2\"");
  EXPECT_EQ(Table(text + "5").Power(), std::vector(6, 1.25));
  EXPECT_THAT(Table("time,power\n1,21" + std::string(99, '\0') + "2,214\n").Power(), ElementsAre(214));
  EXPECT_THAT([&] { Table(text, {.strict = true}).Power(); },
              ThrowsMessage<InputError>(HasSubstr("t.csv:4: wrong number of cells: \"2\". ")));
}

TEST(Table, DateOrderComesFromTheFileOrTheUser) {
  const std::string text = "time,power\n03/03/2026,1\n04/03/2026,1\n";
  EXPECT_EQ(Table(text + "13/03/2026,1\n").Order(), DateOrder::kDayFirst);
  EXPECT_EQ(Table(text + "04/13/2026,1\n").Order(), DateOrder::kMonthFirst);
  EXPECT_EQ(Table(text, {.date_order = DateOrder::kMonthFirst}).Order(), DateOrder::kMonthFirst);
  EXPECT_EQ(Table("time,power\n2026-03-04,1\n").Order(), DateOrder::kUnknown);
  EXPECT_THAT([&] { Table(text).Order(); },
              ThrowsMessage<InputError>(testing::AllOf(HasSubstr("t.csv:3:"), HasSubstr("--date-order"))));
}

}  // namespace
}  // namespace gputriage::io
