#include "userspace/fleet/cli/commands.h"

int main(int argc, char** argv) {
  namespace fleet = wideprof::fleet;
  std::vector<std::unique_ptr<wideprof::Command>> commands;
  commands.push_back(fleet::MakeCollectCommand());
  commands.push_back(fleet::MakeIngestCommand());
  commands.push_back(fleet::MakeQueryCommand());
  commands.push_back(fleet::MakeStabilityCommand());
  commands.push_back(fleet::MakeExportCommand());
  commands.push_back(fleet::MakeServeCommand());
  commands.push_back(fleet::MakeUpkeepCommand());
  commands.push_back(fleet::MakeSnapshotCommand());
  return wideprof::RunProgram("wideprof-fleet", "Collects, stores and queries a fleet's profiles.",
                              commands, argc, argv);
}
