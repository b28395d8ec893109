#include "userspace/cli/terminal.h"

#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace wideprof {
namespace {

// The other screen, with no cursor and no wrapping; and back.
constexpr absl::string_view kEnter = "\033[?1049h\033[?25l\033[?7l";
constexpr absl::string_view kLeave = "\033[m\033[?7h\033[?25h\033[?1049l";
constexpr int kFatalSignals[] = {SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE,
                                 SIGILL,  SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

using enum Terminal::Input;
constexpr std::pair<absl::string_view, Terminal::Input> kKeys[] = {
    {"\033[A", kUp},   {"\033OA", kUp},    {"k", kUp},           {"\033[B", kDown},
    {"\033OB", kDown}, {"j", kDown},       {"\033[5~", kPageUp}, {"\033[6~", kPageDown},
    {"\033[H", kHome}, {"\033[1~", kHome}, {"\033[F", kEnd},     {"\033[4~", kEnd},
    {" ", kPause},     {"p", kPause},      {"q", kQuit},         {"Q", kQuit},
    {"\f", kRedraw},
};

termios original_modes;  // a signal handler needs it

void Enter() {
  termios modes = original_modes;
  modes.c_lflag &= ~(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  std::ignore = write(STDOUT_FILENO, kEnter.data(), kEnter.size());
}

void Leave() {
  std::ignore = write(STDOUT_FILENO, kLeave.data(), kLeave.size());
  tcsetattr(STDIN_FILENO, TCSANOW, &original_modes);
}

void LeaveAndDie(int number) {
  Leave();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

sigset_t WatchedSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGWINCH, SIGTSTP, SIGCONT}) sigaddset(&signals, number);
  return signals;
}

}  // namespace

bool Terminal::IsAvailable() {
  const absl::string_view kind = absl::NullSafeStringView(std::getenv("TERM"));
  return isatty(STDOUT_FILENO) != 0 && tcgetpgrp(STDIN_FILENO) == getpgrp() && kind != "dumb";
}

absl::StatusOr<std::unique_ptr<Terminal>> Terminal::Take(EventLoop& loop,
                                                         std::function<void(Input)> on_input) {
  if (tcgetattr(STDIN_FILENO, &original_modes) != 0) return ErrnoError("can't use the terminal");
  std::unique_ptr<Terminal> terminal(new Terminal(std::move(on_input)));
  Terminal* const self = terminal.get();
  const sigset_t signals = WatchedSignals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  self->signals_.Reset(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  for (const int number : kFatalSignals) std::signal(number, LeaveAndDie);
  Enter();
  ASSIGN_OR_RETURN(self->signal_watch_,
                   loop.WatchReadable(self->signals_.get(), [self] { self->ReadSignal(); }));
  ASSIGN_OR_RETURN(self->key_watch_,
                   loop.WatchReadable(STDIN_FILENO, [self] { self->ReadKeys(); }));
  return terminal;
}

Terminal::~Terminal() {
  Leave();
  for (const int number : kFatalSignals) std::signal(number, SIG_DFL);
  const sigset_t signals = WatchedSignals();
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
}

Terminal::Size Terminal::size() const {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_row == 0 || size.ws_col == 0 ? Size{24, 80} : Size{size.ws_row, size.ws_col};
}

void Terminal::Draw(absl::string_view lines) const {
  std::string screen;
  const size_t rows = size().rows;
  std::vector<absl::string_view> texts = absl::StrSplit(lines, '\n');
  texts.resize(rows);
  for (size_t row = 0; row < rows; ++row)
    absl::StrAppend(&screen, "\033[", row + 1, "H\033[K", texts[row]);
  WriteAll(STDOUT_FILENO, screen).IgnoreError();  // a terminal that is gone shows in ReadKeys
}

void Terminal::ReadKeys() {
  char block[256];
  const ssize_t size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, block, sizeof block));
  if (size <= 0) {
    key_watch_ = {};
    return on_input_(kQuit);
  }
  for (absl::string_view rest(block, size); !rest.empty();) {
    const auto* key = std::ranges::find_if(
        kKeys, [&](const auto& each) { return absl::ConsumePrefix(&rest, each.first); });
    if (key != std::end(kKeys)) {
      on_input_(key->second);
    } else {
      // The letters in the sequence of an unknown key are not keys.
      rest.remove_prefix(rest[0] == '\033' ? rest.size() : 1);
    }
  }
}

void Terminal::ReadSignal() {
  signalfd_siginfo signal{};
  if (read(signals_.get(), &signal, sizeof signal) != sizeof signal) return;
  if (signal.ssi_signo == SIGTSTP) {
    Leave();
    std::raise(SIGSTOP);
    return;
  }
  if (signal.ssi_signo == SIGCONT) Enter();
  on_input_(kRedraw);
}

}  // namespace wideprof
