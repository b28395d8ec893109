// wideprof top: a live view of processes and their hot functions.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "exporters/dump/reader.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/cli/daemon_flags.h"
#include "userspace/cli/host_commands.h"
#include "userspace/cli/profile_input.h"
#include "userspace/cli/terminal.h"
#include "userspace/cli/text_table.h"
#include "userspace/cli/top_view.h"
#include "userspace/cli/top_windows.h"

namespace wideprof {
namespace {

constexpr size_t kPrintedRows = 30;
constexpr int kRowsInPage = 10;
// When a request ends just after a window did, one more comes that is too short to show.
constexpr int64_t kShortestWindowNs = 100 * kMillisecondNs;

// Puts a view on the terminal or, without one, prints it after each window.
class Display {
 public:
  Display(TopView& view, MeasuredRun& run) : view_(view), run_(run) {}

  absl::Status Begin() {
    if (!Terminal::IsAvailable()) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        terminal_, Terminal::Take(run_.loop(), [this](Terminal::Input input) { OnInput(input); }));
    return absl::OkStatus();
  }

  absl::Status OnWindow(absl::string_view bytes) {
    ASSIGN_OR_RETURN(Dump dump, ParseDump(bytes, "a window of samples"));
    if (windows_ > 0 && dump.profile.totals.duration_ns < kShortestWindowNs)
      return absl::OkStatus();
    const int64_t end_ns = dump.profile.header.start_unix_ns + dump.profile.totals.duration_ns;
    RETURN_IF_ERROR(view_.Add(std::move(dump.profile)));
    ++windows_;
    is_stale_ = true;
    if (terminal_) return absl::OkStatus();
    return PrintResult(absl::StrCat(windows_ > 1 ? "\n" : "", FormatLocalTime(end_ns), "\n",
                                    view_.Render(kPrintedRows, SIZE_MAX)))
        .status();
  }

  // Keys that came together cost one drawing.
  absl::Status OnTurn() {
    if (has_quit()) return absl::CancelledError();
    if (std::exchange(toggles_pause_, false)) RETURN_IF_ERROR(view_.TogglePause());
    if (move_ != 0) RETURN_IF_ERROR(view_.MoveSelection(std::exchange(move_, 0)));
    if (terminal_ && std::exchange(is_stale_, false)) Draw();
    return absl::OkStatus();
  }

  bool has_quit() const { return wants_to_quit_ || run_.interrupts() > 0; }

 private:
  void OnInput(Terminal::Input input) {
    using enum Terminal::Input;
    constexpr std::pair<Terminal::Input, int> kMoves[] = {
        {kUp, -1},          {kDown, 1},       {kPageUp, -kRowsInPage}, {kPageDown, kRowsInPage},
        {kHome, INT32_MIN}, {kEnd, INT32_MAX}};
    for (const auto& [key, rows] : kMoves) move_ += input == key ? rows : 0;
    toggles_pause_ ^= input == kPause;
    wants_to_quit_ |= input == kQuit;
    is_stale_ = true;
  }

  void Draw() const {
    const auto [rows, columns] = terminal_->size();
    std::string screen = view_.Render(rows - 1, columns);
    screen.append(
        std::max<int64_t>(0, static_cast<int64_t>(rows) - 1 - std::ranges::count(screen, '\n')),
        '\n');
    const char* keys = view_.is_paused() ? "PAUSED  up/down: select  space: go on  q: quit"
                                         : "up/down: select  space: pause  q: quit";
    terminal_->Draw(screen + Shorten(keys, columns));
  }

  TopView& view_;
  MeasuredRun& run_;
  std::unique_ptr<Terminal> terminal_;
  size_t windows_ = 0;
  int64_t move_ = 0;
  bool toggles_pause_ = false;
  bool wants_to_quit_ = false;
  bool is_stale_ = true;
};

class TopCommand : public Command {
 public:
  std::string Name() const override { return "top"; }
  std::string Summary() const override { return "Watch processes and their hot functions, live"; }

  std::vector<Flag> Flags() override {
    std::vector<Flag> flags = {
        {"-F,--freq", "HZ", "Samples a second on each busy CPU", &frequency_},
        {"--symbols", "DIR",
         "A folder with copies of the binaries; may be repeated (default: $WIDEPROF_SYMBOLS)",
         &symbol_folders_},
    };
    daemon_.AppendTo(flags);
    target_.AppendTo(flags);
    return flags;
  }

  absl::StatusOr<int> Run() override {
    if (!target_.command().empty()) {
      return absl::InvalidArgumentError(
          "top needs the terminal for itself, so it runs no COMMAND. Start that first, and give -p "
          "PID");
    }
    ASSIGN_OR_RETURN(const uint32_t frequency_hz, ParseFrequency(frequency_));
    ASSIGN_OR_RETURN(const auto daemon, daemon_.Choose());
    ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const auto run, MeasuredRun::Prepare(target_, daemon));
    SymbolSources sources = SymbolSourcesWith(symbol_folders_);
    sources.ask_debuginfod = false;  // a download would freeze the screen
    FrameNames names(std::move(sources), *runner);
    TopView view(names);
    Display display(view, *run);
    const WindowSink sink = {[&] { return display.Begin(); },
                             [&](absl::string_view dump) { return display.OnWindow(dump); },
                             [&] { return display.OnTurn(); }};
    const absl::Status status = daemon ? AskForWindows(frequency_hz, *daemon, *run, sink)
                                       : SampleWindows(frequency_hz, *runner, *run, sink);
    if (!display.has_quit()) RETURN_IF_ERROR(status);
    return 0;
  }

 private:
  std::string frequency_ = "99";
  std::vector<std::string> symbol_folders_;
  DaemonFlags daemon_;
  TargetFlags target_;
};

}  // namespace

std::unique_ptr<Command> MakeTopCommand() { return std::make_unique<TopCommand>(); }

}  // namespace wideprof
