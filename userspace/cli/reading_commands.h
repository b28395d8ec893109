// The commands that read dumps. Each is in the file of its name.
#pragma once

#include <memory>

#include "userspace/cli/command.h"

namespace wideprof {

std::unique_ptr<Command> MakeReportCommand();
std::unique_ptr<Command> MakeInfoCommand();
std::unique_ptr<Command> MakeExportCommand();
std::unique_ptr<Command> MakeAnnotateCommand();
std::unique_ptr<Command> MakeSymbolsCommand();
std::unique_ptr<Command> MakeDiffCommand();

}  // namespace wideprof
