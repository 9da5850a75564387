#pragma once

#include <vector>

#include "cli/command.h"

namespace gputriage::cli {

// Each is defined in the file of its name.
Command DiagnoseCommand();
Command CollectCommand();
Command UsageCommand();
Command SummaryCommand();
Command ThermalCommand();
Command CompareCommand();
Command StragglersCommand();
Command FaultsCommand();
Command SparesCommand();
Command SimulateCommand();
Command ControlCommand();
Command RecordCommand();
Command BurnCommand();
Command ServeCommand();
Command CalibrateCommand();
Command ConvertCommand();
Command DemoCommand();

// In the order in which the help lists them.
inline std::vector<Command> AllCommands() {
  return {DiagnoseCommand(), CollectCommand(),    UsageCommand(),  SummaryCommand(), ThermalCommand(),
          CompareCommand(),  StragglersCommand(), FaultsCommand(), SparesCommand(),  SimulateCommand(),
          ControlCommand(),  RecordCommand(),     BurnCommand(),   ServeCommand(),   CalibrateCommand(),
          ConvertCommand(),  DemoCommand()};
}

}  // namespace gputriage::cli
