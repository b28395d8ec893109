// The subcommands that measure or examine this machine.
#pragma once

#include <memory>

#include "userspace/cli/command.h"

namespace wideprof {

std::unique_ptr<Command> MakeRecordCommand();
std::unique_ptr<Command> MakeStatCommand();
std::unique_ptr<Command> MakeTopCommand();
std::unique_ptr<Command> MakeDoctorCommand();

}  // namespace wideprof
