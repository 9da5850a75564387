#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "energy/plant/site.h"

// Each reader sets its series in `site`, counted from `start`, and adds to the site's warnings. They throw InputError.
namespace gputriage::plant {

// Stull (2011), for air near sea level.
double WetBulbC(double dry_bulb_c, double relative_humidity_pct);
// The Magnus formula.
double DewPointC(double dry_bulb_c, double relative_humidity_pct);

// An EnergyPlus weather file. Its year is ignored.
void ReadWeatherFile(const std::string& path, TimeNs start, Site& site);
void ReadCarbonFile(const std::string& path, TimeNs start, Site& site);
void ReadPriceFile(const std::string& path, TimeNs start, Site& site);

}  // namespace gputriage::plant
