// The whole terminal, for a live view: keys as they are pressed, and a screen that is put back.
#pragma once

#include <functional>
#include <memory>

#include "userspace/base/event_loop.h"

namespace wideprof {

// There can be only one. The terminal is restored when it is destroyed, while we are suspended, and
// if we crash. Signals that ask us to stop must be handled by the caller.
class Terminal {
 public:
  enum class Input { kUp, kDown, kPageUp, kPageDown, kHome, kEnd, kPause, kQuit, kRedraw };
  struct Size {
    size_t rows;
    size_t columns;
  };

  // Whether we are in the foreground of one that can move its cursor, for both input and output.
  static bool IsAvailable();
  static absl::StatusOr<std::unique_ptr<Terminal>> Take(EventLoop& loop,
                                                        std::function<void(Input)> on_input);
  ~Terminal();

  Size size() const;
  // Replaces what is shown. What does not fit is left out.
  void Draw(absl::string_view lines) const;

 private:
  explicit Terminal(std::function<void(Input)> on_input) : on_input_(std::move(on_input)) {}
  void ReadKeys();
  void ReadSignal();

  const std::function<void(Input)> on_input_;
  Fd signals_;
  EventLoop::Watch signal_watch_;
  EventLoop::Watch key_watch_;
};

}  // namespace wideprof
