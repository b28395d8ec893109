// What a subcommand is. Only command.cc includes the argument parser, which is slow to compile.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof {

struct Flag {
  // "-o,--output" for a flag, "FILE" for a positional argument.
  std::string names;
  // What --help shows for the value, such as "DURATION"; empty for a switch or a positional.
  std::string value_name;
  std::string help;
  // Where it goes. A bool is a switch. A vector takes one value each time the flag is given, or all
  // the positional arguments. A string that is not empty beforehand is shown as the default.
  std::variant<bool*, std::string*, std::vector<std::string>*> value;
};

class Command {
 public:
  virtual ~Command() = default;
  virtual std::string Name() const = 0;
  virtual std::string Summary() const = 0;
  // The flags point into this object.
  virtual std::vector<Flag> Flags() = 0;
  // Returns the exit status. A failure is printed as one line, and its code picks the status.
  virtual absl::StatusOr<int> Run() = 0;
};

// Runs the subcommand that the arguments name, and returns the exit status.
int RunProgram(const std::string& name, const std::string& summary,
               const std::vector<std::unique_ptr<Command>>& commands, int argc, char** argv);

// Prints "<program>: <text>" on stderr.
void PrintNotice(absl::string_view text);

// Writes a command's result to stdout, and returns its exit status.
absl::StatusOr<int> PrintResult(absl::string_view text);

}  // namespace wideprof
