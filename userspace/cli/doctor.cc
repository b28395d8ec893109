#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/base/text.h"
#include "userspace/cli/daemon_flags.h"
#include "userspace/cli/host_commands.h"
#include "userspace/client/client.h"
#include "userspace/sampler/diagnosis.h"
#include "userspace/sampler/host.h"

namespace wideprof {
namespace {

absl::StatusOr<std::vector<Finding>> Examine(const DaemonFlags& flags) {
  ASSIGN_OR_RETURN(const client::Endpoint daemon, flags.ParseEndpoint());
  ASSIGN_OR_RETURN(const auto chosen, flags.Choose());
  // Without root only the daemon matters, and of another host nothing else can be known.
  std::vector<Finding> findings;
  if (daemon.url.empty()) {
    findings = chosen && !CheckPrivileges().ok() ? DescribeMachine() : Diagnose();
  }
  const absl::Status health =
      client::Fetch(daemon, api::ToCall(api::HealthRequest()), 10 * kSecondNs).status();
  if (health.ok()) {
    findings.push_back({"daemon", absl::StrCat("answers at ", daemon.name(), ", and is healthy")});
  } else if (chosen) {
    findings.push_back({.subject = "daemon", .status = WithCuresIfAbsent(health)});
  } else {
    findings.push_back({"daemon",
                        absl::StrCat(health.message(), ". Other users and --last need wideprofd"),
                        true});
  }
  return findings;
}

class DoctorCommand : public Command {
 public:
  std::string Name() const override { return "doctor"; }
  std::string Summary() const override {
    return "Check what works on this machine, and how to mend what does not";
  }
  std::vector<Flag> Flags() override {
    std::vector<Flag> flags;
    daemon_.AppendTo(flags);
    return flags;
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const std::vector<Finding> findings, Examine(daemon_));
    int exit_status = 0;
    for (const Finding& finding : findings) {
      const char* verdict = !finding.status.ok() ? "FAILED" : finding.is_limited ? "limited" : "ok";
      absl::PrintF("%-8s %-14s %s\n", verdict, finding.subject,
                   Printable(finding.status.ok() ? finding.text : finding.status.message()));
      if (!finding.status.ok() && exit_status == 0) {
        exit_status = absl::IsPermissionDenied(finding.status) ? 3 : 1;
      }
    }
    return exit_status;
  }

 private:
  DaemonFlags daemon_;
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

}  // namespace wideprof
