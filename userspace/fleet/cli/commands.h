// The subcommands of wideprof-fleet. Each is in the file of its name.
#pragma once

#include <memory>

#include "userspace/cli/command.h"

namespace wideprof::fleet {

std::unique_ptr<Command> MakeIngestCommand();

}  // namespace wideprof::fleet
