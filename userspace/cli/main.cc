#include "userspace/cli/command.h"
#include "userspace/cli/host_commands.h"
#include "userspace/cli/reading_commands.h"

namespace wideprof {
namespace {

std::vector<std::unique_ptr<Command>> MakeCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(MakeRecordCommand());
  commands.push_back(MakeReportCommand());
  commands.push_back(MakeInfoCommand());
  commands.push_back(MakeExportCommand());
  commands.push_back(MakeDiffCommand());
  commands.push_back(MakeAnnotateCommand());
  commands.push_back(MakeSymbolsCommand());
  commands.push_back(MakeStatCommand());
  commands.push_back(MakeTopCommand());
  commands.push_back(MakeDoctorCommand());
  return commands;
}

}  // namespace
}  // namespace wideprof

int main(int argc, char** argv) {
  return wideprof::RunProgram("wideprof", "Shows where a Linux machine spends its cycles.",
                              wideprof::MakeCommands(), argc, argv);
}
