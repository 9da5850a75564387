#include "devices/nvml.h"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "support/fake_gpus.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::devices {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class FakeDriver : public testing::Test {
 protected:
  void SetUp() override {
    // The loader then gives this library to whoever asks for its name.
    ASSERT_NE(dlopen((test::FakesFolder() + "/libnvidia-ml.so.1").c_str(), RTLD_NOW), nullptr);
    setenv("FAKE_NVML_FILE", dir_.Path("state").c_str(), 1);
  }
  void TearDown() override { unsetenv("FAKE_NVML_FILE"); }
  void Set(const std::string& settings) const { dir_.Write("state", settings); }

 private:
  test::ScratchDir dir_;
};

TEST_F(FakeDriver, ReadsInOurUnits) {
  Set("gpus=3 1.hidden=1 temp=71 mem_temp=78 power=650 thermal_s=12 reasons=0x24");
  const Nvml nvml;
  ASSERT_EQ(nvml.Gpus().size(), 2U);
  EXPECT_EQ(nvml.Gpus()[1].index, 2);
  EXPECT_EQ(nvml.Gpus()[1].pci, "0000:12:00");
  const Sample sample = nvml.Read(1).sample;
  EXPECT_EQ(sample.Get(Metric::kTempC), 71);
  EXPECT_EQ(sample.Get(Metric::kTempMarginC), 16);
  EXPECT_EQ(sample.Get(Metric::kMemTempC), 78);
  EXPECT_EQ(sample.Get(Metric::kPowerW), 650);
  EXPECT_EQ(sample.Get(Metric::kPowerLimitW), 700);
  EXPECT_EQ(sample.Get(Metric::kMemUsedMib), 1000);
  EXPECT_EQ(sample.Get(Metric::kSwThermalS), 12);
  EXPECT_EQ(sample.reasons, reason::kSwThermal | reason::kPowerCap);
  EXPECT_FALSE(sample.Has(Metric::kFanPct));
}

TEST_F(FakeDriver, FindsTheSlowdownCountersUnderEachNumbering) {
  const auto read = [&](const std::string& driver) {
    Set("thermal_s=12 hw_thermal_s=5 brake_s=3 " + driver);
    return Nvml().Read(0).sample;
  };
  for (const char* driver :
       {"driver=575", "driver_minor=65", "driver_minor=82", "driver_minor=105", "driver=590 driver_minor=1"}) {
    const Sample sample = read(driver);
    EXPECT_EQ(sample.Get(Metric::kSwThermalS), 12) << driver;
    EXPECT_EQ(sample.Get(Metric::kHwThermalS), 5) << driver;
    EXPECT_EQ(sample.Get(Metric::kPowerBrakeS), 3) << driver;
  }
  const Sample sample = read("driver=570");
  EXPECT_EQ(sample.Get(Metric::kSwThermalS), 12);
  EXPECT_FALSE(sample.Has(Metric::kHwThermalS));
}

TEST_F(FakeDriver, SlowdownStartsAtTheHighestOperatingTemperature) {
  Set("0.max_operating=85 1.max_operating=0");
  const Nvml nvml;
  EXPECT_EQ(nvml.Read(0).sample.Get(Metric::kSlowdownTempC), 85);
  EXPECT_EQ(nvml.Read(1).sample.Get(Metric::kSlowdownTempC), 89);
}

TEST_F(FakeDriver, TellsAGpuBehindACgroupFromAFaultyOne) {
  Set("gpus=3 0.status=17 1.status=8");  // NVML_ERROR_OPERATING_SYSTEM, NVML_ERROR_INSUFFICIENT_POWER
  const Nvml nvml;
  EXPECT_THAT(nvml.ForbiddenIndexes(), testing::ElementsAre(0));
  EXPECT_TRUE(nvml.Read(0).lost);
  EXPECT_THAT(nvml.OpenProblem(0), HasSubstr("power cables"));
  Set("gpus=3 2.status=999");
  EXPECT_EQ(nvml.Read(1).sample.present, 0U);
}

TEST_F(FakeDriver, DoesNotClaimToWatchXidsThroughABrokenEventSet) {
  for (const auto& [settings, watches] :
       {std::pair("1.register_status=3", true), {"1.register_status=999", false}, {"wait_status=999", false}}) {
    Set(settings);
    const Nvml nvml;
    EXPECT_TRUE(nvml.NewXids().empty());
    EXPECT_EQ(nvml.WatchesXids(0), watches) << settings;
  }
}

TEST_F(FakeDriver, ReportsHealthAndEachXidOnce) {
  Set("gpus=2");
  const Nvml nvml;
  EXPECT_TRUE(nvml.NewXids().empty());
  Set("gpus=2 0.lost=1 1.ecc_uncorrected=2 1.remap_pending=1 1.pcie_width=8 1.nvlinks_down=3 1.nvlinks_asleep=9 "
      "1.processes=100 1.xid=48");
  EXPECT_TRUE(nvml.Health(0).lost);
  EXPECT_EQ(nvml.Health(0).ecc_uncorrected, std::nullopt);
  const GpuHealth health = nvml.Health(1);
  EXPECT_EQ(health.ecc_uncorrected, 2U);
  EXPECT_EQ(health.remap_pending, true);
  EXPECT_EQ(health.pcie_width, 8U);
  EXPECT_EQ(health.nvlinks_active, 15U);
  EXPECT_THAT(health.process_ids, testing::Optional(testing::SizeIs(100)));
  EXPECT_THAT(nvml.NewXids(), testing::ElementsAre(testing::FieldsAre(1U, 48U)));
  EXPECT_TRUE(nvml.NewXids().empty());
}

TEST_F(FakeDriver, AClockLockLastsUntilItIsReset) {
  Set("1.refuse_writes=1");
  Nvml().LockClocks(0, 1200, 1200);
  const Nvml nvml;
  EXPECT_EQ(nvml.Read(0).sample.Get(Metric::kSmClockMhz), 1200);
  nvml.ResetClocks(0);
  EXPECT_EQ(nvml.Read(0).sample.Get(Metric::kSmClockMhz), 1980);
  EXPECT_THAT([&] { nvml.LockClocks(1, 1200, 1200); }, ThrowsMessage<SystemError>(HasSubstr("needs root")));
}

TEST(NvmlHeader, AgreesWithOurDeclarations) {
  const char* named = std::getenv("GPUTRIAGE_NVML_INCLUDE");
  const std::string folder = named != nullptr ? named : "/usr/local/cuda/include";
  if (!std::filesystem::exists(folder + "/nvml.h")) GTEST_SKIP() << "no nvml.h in " << folder;
  if (!Contains(test::ReadFile(folder + "/nvml.h"), "SW_THERM_SLOWDOWN")) GTEST_SKIP() << "too old: " << folder;
  const test::Outcome outcome = test::RunShell("g++ -std=c++20 -fsyntax-only -w -I" + ShellQuote(folder) + " -I" +
                                               ShellQuote(test::SourcePath("src")) + " -x c++ " +
                                               ShellQuote(test::SourcePath("tests/devices/nvml_header_check.inc")));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

}  // namespace
}  // namespace gputriage::devices
