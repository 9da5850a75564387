// What only large inputs reach. They are synthetic.
#include <gmock/gmock.h>

#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::test {
namespace {

// Ten lines a second, from `first` up to `end`.
std::string StormLines(int first, int end, bool is_dated) {
  std::string text;
  for (int line = first; line < end; ++line) {
    std::array<char, 80> start{};
    std::snprintf(start.data(), start.size(), "2026-03-01T10:%02d:%02d.%dZ n1 kernel: ", line / 600, line / 10 % 60,
                  line % 10);
    if (is_dated) text += start.data();
    text += "[" + std::to_string(500 + line / 10) + "." + std::to_string(line % 10) + "00001] ";
    text += "NVRM: Xid (PCI:0000:18:00): 48, pid=1, double bit error\n";
  }
  return text;
}

TEST(LargeInput, AStormCountsOnceInLogsThatOverlap) {
  const ScratchDir dir;
  dir.Write("syslog", StormLines(0, 2000, true));
  dir.Write("journal.log", StormLines(1017, 3000, true));
  dir.Write("n1.dmesg", StormLines(2533, 3000, false));
  const nlohmann::json answer = RunJson({"faults", dir.Path()});
  EXPECT_EQ(answer.at("xid_messages"), 3000);
  EXPECT_EQ(answer.at("incidents").size(), 1);
}

TEST(LargeInput, AHostThatComesBackMuchLaterInTheFileIsOneHost) {
  std::string table = "time,host,gpu,power_w\n";
  const auto add = [&](const char* host, int first_s, int end_s) {
    for (int time_s = first_s; time_s < end_s; ++time_s)
      table.append(std::to_string(1772323200 + time_s)).append(",").append(host).append(",0,360\n");
  };
  add("a", 0, 5000);
  add("b", 0, 2'500'001);
  add("a", 5000, 10'001);
  const ScratchDir dir;
  const nlohmann::json groups = RunJson({"usage", dir.Write("fleet.csv", table), "--by", "node"}).at("groups");
  ASSERT_EQ(groups.size(), 2);
  // 10,000 s and 2,500,000 s at 360 W.
  EXPECT_NEAR(groups[0]["kwh"].at("total").get<double>(), 1, 1e-6);
  EXPECT_NEAR(groups[1]["kwh"].at("total").get<double>(), 250, 1e-6);
}

}  // namespace
}  // namespace gputriage::test
