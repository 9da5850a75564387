#pragma once

#include "sources/format.h"

namespace gputriage::sources {

extern const Format kDcgmiDmon;
extern const Format kIpmitool;
extern const Format kMlperfPower;
extern const Format kRedfish;
extern const Format kGpuBurn;
extern const Format kNvidiaSmiDmon;
extern const Format kPrometheusJson;
extern const Format kPrometheusText;
extern const Format kRecording;
extern const Format kSeriesCsv;
extern const Format kNvidiaSmiXml;
extern const Format kNvidiaSmiTable;
extern const Format kNvidiaSmiListing;
extern const Format kRocmSmiJson;
extern const Format kAmdSmiJson;
extern const Format kAmdCsv;
extern const Format kWandbEvents;
extern const Format kWandbCsv;
extern const Format kCodeCarbon;
extern const Format kDeepSpeedProfile;
extern const Format kHfTrainer;
extern const Format kNvidiaSmiCsv;
extern const Format kTidyCsv;
extern const Format kGenericCsv;

}  // namespace gputriage::sources
