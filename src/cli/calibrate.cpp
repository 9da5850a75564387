#include <set>

#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "energy/serving/profile_file.h"
#include "ingest/measurement_loader.h"
#include "io/output_file.h"
#include "views/calibration_view.h"

namespace gputriage::cli {
namespace {

std::vector<ingest::InputFile> FindMeasurements(Arguments arguments, std::vector<std::string> paths,
                                                Provenance& provenance) {
  if (paths.empty()) return {};
  arguments.operands = std::move(paths);
  return FindInputs(arguments, {ingest::InputKind::kServing, ingest::InputKind::kTelemetry}, provenance);
}

std::optional<serving::Profile> ReadBase(const Arguments& arguments) {
  const auto base = arguments.Text("--profile");
  if (!base) return std::nullopt;
  return serving::LoadProfile(*base);
}

void WarnOfOverlap(const std::vector<ingest::InputFile>& fitted, const std::vector<ingest::InputFile>& checked,
                   Provenance& provenance) {
  std::set<std::size_t> contents;
  for (const ingest::InputFile& file : ingest::OfKind(fitted, ingest::InputKind::kServing))
    contents.insert(HashContent(file));
  for (const ingest::InputFile& file : checked) {
    if (contents.contains(HashContent(file)))
      provenance.warnings.push_back(file.name + " is also fitted, so it is no independent check.");
  }
}

int RunCalibrate(const Arguments& arguments) {
  const Output output(arguments);
  const ingest::Parallelism stated{arguments.Integer("--tp", 1, 1024), arguments.Integer("--pp", 1, 1024)};
  const auto base = ReadBase(arguments);
  const auto out = arguments.Text("--out");
  if (out == "-") throw UsageError("--out needs a file: standard output carries the report.");

  Provenance provenance;
  const auto files = FindMeasurements(arguments, arguments.operands, provenance);
  const auto check_files = FindMeasurements(arguments, arguments.Texts("--check"), provenance);
  const auto points = ingest::LoadMeasurements(files, stated, provenance);
  std::vector<serving::Measurement> check;
  if (!check_files.empty()) {
    check = ingest::LoadMeasurements(check_files, stated, provenance);
    WarnOfOverlap(files, check_files, provenance);
  }
  std::optional<io::OutputFile> profile_file;
  if (out) profile_file.emplace(*out);

  const serving::Calibration calibration = serving::Calibrate(points, check, base);
  report::View view = views::CalibrationView(calibration);
  view.provenance.Prepend(provenance);
  if (profile_file) {
    profile_file->Write(serving::ProfileFileText(calibration.fitted.profile, calibration.fitted.fitted_keys));
    profile_file->Commit();
    view.answer.push_back("Saved as " + *out + ".");
  }
  return output.Present(view);
}

}  // namespace

Command CalibrateCommand() {
  return {
      "calibrate",
      "Fits a model's latency and power against GPU clock, as a profile for simulate.",
      "PATH...",
      {"gputriage calibrate sweep.csv --tp 4 --out profile.toml", "gputriage calibrate benchmarks/ --check others/"},
      {{"Fit",
        {{"--tp", takes::Integer(), "GPUs in tensor parallel, where the files do not say. Default: 1."},
         {"--pp", takes::Integer(), "Pipeline stages, of which a sweep measured one. Default: 1."},
         {"--check", takes::InputPath("PATH"), "Measurements to predict but not to fit.", Use::kRepeatable},
         {"--profile", takes::InputPath("NAME|FILE", serving::BuiltInProfileNames()),
          "Gives what is not fitted: memory and power limit. Default: h100-llama70b."},
         {"--out", takes::OutputFile(Product::kServingProfile), "Write the profile as TOML."}}},
       OutputFlags(false),
       FileFlags()},
      RunCalibrate};
}

}  // namespace gputriage::cli
