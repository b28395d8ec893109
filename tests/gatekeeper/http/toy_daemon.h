// An http::Server in a child process, with a route for each way to answer. An account is a process,
// so that curl stands for another user than the test.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "gatekeeper/http/server.h"

namespace wideprof::http {

struct ShellResult {
  int status;
  std::string output;
};
ShellResult Shell(const std::string& command);

class ToyDaemon {
 public:
  // With TLS, the folder has ca, server, renewed (a server's), alice, and stranger, expired and
  // server_only (clients' that must fail), each as .pem and .key.
  explicit ToyDaemon(bool with_tls = false, Deadlines deadlines = {});
  ~ToyDaemon();

  pid_t pid() const { return pid_; }
  std::string path(const std::string& name) const { return folder_ / name; }
  int port(Door door) const { return ports_[static_cast<int>(door)]; }
  std::string remote_url() const;

  // Runs curl in the folder, on the Unix socket unless `target` is a whole URL.
  ShellResult Curl(const std::string& target, const std::string& flags = "") const;
  // Whether the route /count/NAME says `expected` within two seconds.
  bool AwaitCount(const std::string& name, int expected) const;
  // A connection on which `bytes` were sent.
  Fd Connect(absl::string_view bytes, Door door = Door::kLocal,
             const char* source = "127.0.0.1") const;

 private:
  std::filesystem::path folder_;
  pid_t pid_ = -1;
  int ports_[kDoorCount] = {};
};

}  // namespace wideprof::http
