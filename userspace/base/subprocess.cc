#include "userspace/base/subprocess.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"

namespace wideprof {

absl::StatusOr<Fd> OpenProcess(uint32_t pid) {
  Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (process.valid()) return process;
  if (errno == ESRCH) return absl::NotFoundError(absl::StrCat("there is no process ", pid));
  if (errno == EINVAL || errno == ENOENT) {
    return absl::NotFoundError(absl::StrCat(pid, " is a thread, not a process. Use -t for it"));
  }
  return ErrnoError(absl::StrCat("can't open process ", pid));
}

absl::StatusOr<HeldCommand> HeldCommand::Fork(const std::vector<std::string>& arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  HeldCommand command;
  command.program_ = arguments.at(0);
  ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_STREAM));
  command.pid_ = fork();
  if (command.pid_ < 0) return ErrnoError(absl::StrCat("can't start ", command.program_));
  if (command.pid_ == 0) {
    ends.first.Reset();
    char go = 0;
    if (TEMP_FAILURE_RETRY(read(ends.second.get(), &go, 1)) == 1) {
      execvp(argv[0], argv.data());
      const int error = errno;
      send(ends.second.get(), &error, sizeof error, MSG_NOSIGNAL);
    }
    _exit(127);
  }
  command.socket_ = std::move(ends.first);
  return command;
}

absl::Status HeldCommand::Release() {
  const Fd socket = std::move(socket_);
  int error = 0;
  send(socket.get(), "", 1, MSG_NOSIGNAL);
  // A successful exec closes the other end.
  if (TEMP_FAILURE_RETRY(read(socket.get(), &error, sizeof error)) <= 0) return absl::OkStatus();
  return ErrnoError(absl::StrCat("can't run ", program_), error);
}

std::optional<int> HeldCommand::Reap() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return status_;
}

}  // namespace wideprof
