#pragma once

#include "telemetry/format.h"

namespace gputriage::telemetry {

extern const Format kDcgmiDmon;
extern const Format kNvidiaSmiDmon;
extern const Format kPrometheusJson;
extern const Format kPrometheusText;
extern const Format kSeriesCsv;
extern const Format kNvidiaSmiCsv;
extern const Format kTidyCsv;
extern const Format kGenericCsv;

}  // namespace gputriage::telemetry
