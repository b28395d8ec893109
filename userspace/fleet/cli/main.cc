#include "userspace/fleet/cli/commands.h"

int main(int argc, char** argv) {
  namespace fleet = wideprof::fleet;
  std::vector<std::unique_ptr<wideprof::Command>> commands;
  commands.push_back(fleet::MakeIngestCommand());
  return wideprof::RunProgram("wideprof-fleet", "Collects, stores and queries a fleet's profiles.",
                              commands, argc, argv);
}
