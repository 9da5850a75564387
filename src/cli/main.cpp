#include "cli/command_line.h"

int main(int argc, char** argv) { return gputriage::cli::RunCommandLine({argv + 1, argv + argc}); }
