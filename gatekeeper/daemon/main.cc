#include <getopt.h>
#include <sys/stat.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "gatekeeper/daemon/capabilities.h"
#include "gatekeeper/daemon/daemon.h"

namespace wideprof {
namespace {

constexpr char kUsage[] =
    R"(Gives users and collectors profiles of this machine, under access and rate limits.
Usage: wideprofd [OPTIONS]

  --config FILE     Settings; /etc/wideprof/wideprofd.toml if it exists, else the defaults
  --socket PATH     Where local users connect [/run/wideprof/socket]
  --state-dir DIR   For the spool and kept binaries [/var/lib/wideprof]
  --check-config    Only check the settings
  --version, --help

It runs in the foreground, logs to stderr, and reloads its settings on SIGHUP.
)";

absl::Status CheckConfig(const std::string& path) {
  ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
  ASSIGN_OR_RETURN(const DaemonConfig config, LoadConfig(path));
  if (const RemoteConfig& remote = config.remote; remote.listen) {
    RETURN_IF_ERROR(http::CheckCredentials(
        *runner, {remote.certificate_pem, remote.key_pem, remote.client_ca_pem}));
  }
  if (const ContinuousConfig& continuous = config.continuous; continuous.enabled) {
    RETURN_IF_ERROR(WithContext(ResolveEvents(continuous.events, continuous.frequency_hz).status(),
                                "[continuous]"));
  }
  std::puts("the config is valid");
  return absl::OkStatus();
}

absl::Status Run(const DaemonPaths& paths) {
  umask(077);
  ASSIGN_OR_RETURN(const auto runner, JobRunner::Start(KeepJobCapabilities));
  RETURN_IF_ERROR(KeepCoreCapabilities());
  return Daemon::Run(paths, *runner);
}

int Main(int argc, char** argv) {
  constexpr option kOptions[] = {
      {"config", required_argument, nullptr, 'c'},
      {"socket", required_argument, nullptr, 's'},
      {"state-dir", required_argument, nullptr, 'd'},
      {"check-config", no_argument, nullptr, 'k'},
      {"version", no_argument, nullptr, 'v'},
      {"help", no_argument, nullptr, 'h'},
      {},
  };
  DaemonPaths paths;
  bool only_checks = false;
  const char* wrong = nullptr;
  for (int flag = 0; (flag = getopt_long(argc, argv, ":h", kOptions, nullptr)) != -1;) {
    if (flag == 'c') paths.config = optarg;
    if (flag == 's') paths.socket = optarg;
    if (flag == 'd') paths.state_dir = optarg;
    if (flag == 'k') only_checks = true;
    if (flag == '?' || flag == ':') wrong = argv[optind - 1];
    if (flag == 'v' || flag == 'h') {
      std::fputs(flag == 'v' ? "wideprofd " WIDEPROF_VERSION "\n" : kUsage, stdout);
      return 0;
    }
  }
  if (optind < argc) wrong = argv[optind];
  if (wrong != nullptr) {
    Log(absl::StrCat(wrong, " is unknown, or lacks its value. See wideprofd --help"));
    return 2;
  }
  const absl::Status status = only_checks ? CheckConfig(paths.config) : Run(paths);
  if (status.ok()) return 0;
  Log(status.message());
  return absl::IsPermissionDenied(status) ? 3 : 1;
}

}  // namespace
}  // namespace wideprof

int main(int argc, char** argv) { return wideprof::Main(argc, argv); }
