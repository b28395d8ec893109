// Names the kernel's addresses, by asking it once for each function that is seen.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/container/btree_map.h"

namespace wideprof {

struct KernelFunction {
  uint64_t start = 0;
  std::string name;
  std::string module;  // "kernel", "bpf" or a module's name
  bool operator==(const KernelFunction&) const = default;
};

class KernelSymbols {
 public:
  // `ask` gives the kernel's "%pS" text for an address.
  explicit KernelSymbols(std::function<std::string(uint64_t)> ask) : ask_(std::move(ask)) {}

  // Null if the kernel has no name for it. Valid until the next call.
  const KernelFunction* Find(uint64_t address);

  // For when modules or BPF programs may have come or gone.
  void Recheck();

  // Grows when an address may have a name other than the one that Find gave.
  uint64_t generation() const { return generation_; }

 private:
  std::function<std::string(uint64_t)> ask_;
  absl::btree_map<uint64_t, KernelFunction> by_end_;
  uint64_t generation_ = 0;
  bool missed_ = false;
};

}  // namespace wideprof
