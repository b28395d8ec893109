// The subcommands of wideprof-fleet. Each is in the file of its name.
#pragma once

#include <memory>

#include "userspace/cli/command.h"

namespace wideprof::fleet {

std::unique_ptr<Command> MakeCollectCommand();
std::unique_ptr<Command> MakeIngestCommand();
std::unique_ptr<Command> MakeQueryCommand();
std::unique_ptr<Command> MakeStabilityCommand();
std::unique_ptr<Command> MakeExportCommand();
std::unique_ptr<Command> MakeServeCommand();
std::unique_ptr<Command> MakeUpkeepCommand();
std::unique_ptr<Command> MakeSnapshotCommand();

}  // namespace wideprof::fleet
