#include <cstdio>

#include "absl/strings/str_format.h"
#include "userspace/base/text.h"
#include "userspace/cli/host_commands.h"
#include "userspace/sampler/diagnosis.h"

namespace wideprof {
namespace {

class DoctorCommand : public Command {
 public:
  std::string Name() const override { return "doctor"; }
  std::string Summary() const override {
    return "Check what works on this machine, and how to mend what does not";
  }
  std::vector<Flag> Flags() override { return {}; }

  absl::StatusOr<int> Run() override {
    int exit_status = 0;
    for (const Finding& finding : Diagnose()) {
      const char* verdict = !finding.status.ok() ? "FAILED" : finding.is_limited ? "limited" : "ok";
      absl::PrintF("%-8s %-14s %s\n", verdict, finding.subject,
                   Printable(finding.status.ok() ? finding.text : finding.status.message()));
      if (!finding.status.ok() && exit_status == 0) {
        exit_status = absl::IsPermissionDenied(finding.status) ? 3 : 1;
      }
    }
    return exit_status;
  }
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

}  // namespace wideprof
