#include "energy/plant/site_config.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::plant {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class SiteFile : public testing::Test {
 protected:
  Site Read(const std::string& text) const {
    return ReadSite(io::ConfigTable::Load(dir_.Write("site.toml", text), SiteTableNames()), dir_.Path());
  }
  std::string ErrorOf(const std::string& text) const {
    try {
      Read(text);
    } catch (const InputError& error) {
      return error.what();
    }
    return "no error";
  }
  void Write(const std::string& name, const std::string& text) const { dir_.Write(name, text); }

 private:
  test::ScratchDir dir_;
};

// Six hours behind UTC. The dry bulb is the month plus the hour that ends.
std::string Epw(int months) {
  std::string text = "LOCATION,Nowhere,,,,0,30,-90,-6.0,10\nDATA PERIODS,1,1,Data,Sunday,1/ 1,12/31\n";
  const std::vector<int> days = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  for (int month = 1; month <= months; ++month) {
    for (int hour = 0; hour < 24 * days[static_cast<std::size_t>(month - 1)]; ++hour) {
      text +=
          fmt::format("2011,{},{},{},0,?,{},5,50,99000\n", month, hour / 24 + 1, hour % 24 + 1, month + hour % 24 + 1);
    }
  }
  return text;
}

double Mean(const HourlySeries& series) {
  return std::reduce(series.values->begin(), series.values->end()) / static_cast<double>(series.values->size());
}

TEST_F(SiteFile, ChangesAPreset) {
  EXPECT_FALSE(Read("").liquid);
  const Site site = Read(
      "cooling = 'liquid'\n[server]\nhost_w = 900\nresistance_c_per_w = 0.03\n[rack]\nservers = 8\n"
      "[plant]\nsupply_c = 35\nloop_lag = '5m'\nfree_cooling = false\n[weather]\ndry_bulb_c = 20\nhumidity_pct = 50\n"
      "[grid]\nprice_per_kwh = 0.2\n");
  EXPECT_TRUE(site.liquid);
  EXPECT_EQ(site.air_share, 0.25);
  EXPECT_EQ(site.host_w, 900);
  EXPECT_NEAR(site.gpu.ResistanceCPerW(), 0.03, 1e-12);
  EXPECT_EQ(site.servers_per_rack, 8);
  EXPECT_EQ(site.usual_supply_c, 35);
  EXPECT_EQ(site.loop_lag_s, 300);
  EXPECT_FALSE(site.free_cooling);
  EXPECT_NEAR(site.WeatherAt(0).wet_bulb_c, 13.7, 0.01);  // Stull's own example
  EXPECT_NEAR(site.WeatherAt(0).dew_point_c, 9.3, 0.1);
  EXPECT_EQ(site.PricePerKwhAt(1e6), 0.2);
  EXPECT_THAT(DescribeAssumptions(site), testing::Contains(HasSubstr("coolant at 35 °C")));
}

TEST_F(SiteFile, AHostPowerThatIsGivenAloneIsConstant) {
  EXPECT_EQ(Read("[server]\nhost_w = 900").host_busy_w, 0);
  EXPECT_EQ(Read("[server]\nhost_w = 900\nhost_busy_w = 200").host_busy_w, 200);
}

TEST_F(SiteFile, ThePowerLimitIsOneNumberOrFollowsTheSitesClock) {
  EXPECT_EQ(Read("").PowerLimitWAt(0), INFINITY);
  const Site flat = Read("[plant]\npower_limit_kw = 40.5\nchiller_capacity = 0.6");
  EXPECT_EQ(flat.PowerLimitWAt(1e6), 40500);
  EXPECT_EQ(flat.chiller_capacity, 0.6);
  std::string plant = "[plant]\npower_limit_kw = [";
  for (int hour = 0; hour < 24; ++hour) plant += fmt::format("{},", 100 + hour);
  plant += "]";
  EXPECT_EQ(Read(plant).PowerLimitWAt(25 * 3600), 101e3);
  EXPECT_EQ(Read("start = '2022-07-15'\n" + plant).PowerLimitWAt(0), 100e3);
  for (const char* zone : {"-05:00", "+09:00", "Z", ""}) {
    const Site site = Read(fmt::format("start = '2022-07-15T14:30:00{}'\n{}", zone, plant));
    EXPECT_EQ(site.PowerLimitWAt(1799), 114e3) << zone;
    EXPECT_EQ(site.PowerLimitWAt(1801), 115e3) << zone;
  }
  EXPECT_THAT(ErrorOf("[plant]\npower_limit_kw = [1, 2]"), HasSubstr("or a list of 24"));
  EXPECT_THAT(ErrorOf("[plant]\npower_limit_kw = 0"), HasSubstr("must be from"));
}

TEST_F(SiteFile, RefusesSlipsAndContradictions) {
  EXPECT_THAT(ErrorOf("[server]\nhost_ww = 1"), HasSubstr("Did you mean host_w?"));
  EXPECT_THAT(ErrorOf("[plant]\nsupply_c = 30"), HasSubstr("site.toml:2: plant.supply_c must be from"));
  EXPECT_THAT(ErrorOf("[server]\nair_share = 0.3"), HasSubstr("needs cooling"));
  EXPECT_THAT(ErrorOf("[grid]\nco2_file = 'a'\nco2_kg_per_kwh = 1"), HasSubstr("cannot be given with co2_file"));
  EXPECT_THAT(ErrorOf("[weather]\nfile = 'a.epw'"), HasSubstr("start is missing"));
  EXPECT_THAT(ErrorOf("start = 'July'"), HasSubstr("is not a date"));
}

TEST_F(SiteFile, AHeatModelKeepsItsResistanceAtTheFlowOfItsLog) {
  Write("heat.toml", "slowdown_temp_c = 88\n[[pole]]\nresistance_c_per_w = 0.08\ntime_constant = '20s'\n");
  const Site site = Read("[server]\nheat_model = 'heat.toml'\nheat_model_flow = 0.5\n");
  EXPECT_NEAR(site.gpu.ResistanceCPerW(0.5), 0.08, 1e-12);
  EXPECT_LT(site.gpu.ResistanceCPerW(1), 0.07);
  EXPECT_EQ(site.slowdown_c, 88);
}

TEST_F(SiteFile, WeatherIsInLocalStandardTimeOfAnyYear) {
  Write("w.epw", Epw(12));
  const Site july = Read("start = '2024-07-01T16:00:00Z'\n[weather]\nfile = 'w.epw'");
  EXPECT_DOUBLE_EQ(july.WeatherAt(0).dry_bulb_c, 7 + 10);
  EXPECT_DOUBLE_EQ(july.WeatherAt(1800).dry_bulb_c, 7 + 10.5);
  EXPECT_DOUBLE_EQ(Read("start = '2022-01-01'\n[weather]\nfile = 'w.epw'").WeatherAt(0).dry_bulb_c, 12 + 18);
  std::string resaved = Epw(12);
  std::ranges::replace(resaved, ',', ';');
  std::ranges::replace(resaved, '.', ',');
  Write("w.epw", "sep=;\n" + resaved);
  EXPECT_DOUBLE_EQ(Read("start = '2022-01-01'\r\r\n[weather]\nfile = 'w.epw'").WeatherAt(0).dry_bulb_c, 12 + 18);
  Write("w.epw", Epw(3));
  EXPECT_THAT(ErrorOf("start = '2022-01-01'\n[weather]\nfile = 'w.epw'"), HasSubstr("2,160 hours of a year's"));
  Write("w.epw", "time,temp\n");
  EXPECT_THAT(ErrorOf("start = '2022-01-01'\n[weather]\nfile = 'w.epw'"), HasSubstr("w.epw:1: not the LOCATION"));
}

TEST_F(SiteFile, PricesAreAveragedByHourAndGapsAreBridgedAloud) {
  Write("p.csv",
        "Timestamp;Price per MWh\n2022-05-01T03:00Z;-5,5\n2022-05-01T00:00Z;40\n2022-05-01T01:00Z;60\n"
        "2022-05-01T01:30Z;80\n2022-05-01T02:00Z;\n");
  const Site site = Read("start = '2022-05-01T01:00Z'\n[grid]\nprice_file = 'p.csv'");
  EXPECT_NEAR(site.PricePerKwhAt(0), 0.07, 1e-12);
  EXPECT_NEAR(site.PricePerKwhAt(7199), 0.07, 1e-12);
  EXPECT_NEAR(site.PricePerKwhAt(7200), -0.0055, 1e-12);
  EXPECT_THAT(site.warnings, ElementsAre(HasSubstr("1 hour without")));
  EXPECT_THAT(ErrorOf("start = '2023-05-01'\n[grid]\nprice_file = 'p.csv'"), HasSubstr("do not hold the start"));
  EXPECT_THAT(ErrorOf("start = '2022-05-01'\n[grid]\nco2_file = 'p.csv'"), HasSubstr("co2_g_per_kwh"));
  Write("p.csv", "time,price_per_kwh\n2022-05-01T00:00Z,1\n2022-06-01T00:00Z,1\n");
  EXPECT_THAT(ErrorOf("start = '2022-05-01'\n[grid]\nprice_file = 'p.csv'"), HasSubstr("743 hours in a row"));
}

TEST_F(SiteFile, ReadsThePublicWeatherAndCarbonFiles) {
  REFERENCE_OR_SKIP(data, "control/data");
  const auto read = [&](const char* weather, const char* carbon) {
    return Read(fmt::format(
        "start = '2022-01-01'\n[weather]\nfile = '{0}/weather/{1}.epw'\n[grid]\nco2_file = '{0}/carbon/{2}_2022.csv'",
        data, weather, carbon));
  };
  const Site dallas = read("USA_TX_Dallas-Fort.Worth", "ERCO");
  EXPECT_NEAR(Mean(dallas.dry_bulb_series_c), 19.812, 1e-3);
  EXPECT_NEAR(Mean(dallas.wet_bulb_series_c), 14.598, 1e-3);
  EXPECT_NEAR(std::ranges::max(*dallas.wet_bulb_series_c.values), 29.477, 1e-3);
  EXPECT_NEAR(Mean(dallas.co2_series_kg_per_kwh), 0.347202, 1e-6);
  EXPECT_THAT(dallas.warnings, testing::IsEmpty());
  const Site san_jose = read("USA_CA_San.Jose-Mineta", "CISO");
  EXPECT_NEAR(Mean(san_jose.wet_bulb_series_c), 10.94, 1e-3);
  EXPECT_EQ(san_jose.co2_series_kg_per_kwh.values->size(), 8760U);
  EXPECT_NEAR(Mean(san_jose.co2_series_kg_per_kwh), 0.256188, 1e-4);
  EXPECT_THAT(san_jose.warnings, ElementsAre(HasSubstr("3 hours without")));
}

}  // namespace
}  // namespace gputriage::plant
