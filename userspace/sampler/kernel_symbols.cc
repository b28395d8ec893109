#include "userspace/sampler/kernel_symbols.h"

#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace wideprof {
namespace {

// "NAME+0xOFFSET/0xSIZE [MODULE]" to the function and its end.
std::optional<std::pair<uint64_t, KernelFunction>> Parse(uint64_t address, absl::string_view text) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(text, absl::ByAnyChar("+/ []"), absl::SkipEmpty());
  uint64_t offset = 0;
  uint64_t size = 0;
  if (parts.size() < 3 || !absl::SimpleHexAtoi(parts[1], &offset) ||
      !absl::SimpleHexAtoi(parts[2], &size) || offset >= size) {
    return std::nullopt;
  }
  const bool is_bpf = absl::StartsWith(parts[0], "bpf_prog_") && parts[0].size() >= 25 &&
                      parts[0].substr(9, 16).find_first_not_of("0123456789abcdef") == text.npos;
  const absl::string_view module = parts.size() > 3 ? parts[3] : is_bpf ? "bpf" : "kernel";
  const uint64_t start = address - offset;
  return std::pair(start + size, KernelFunction{start, std::string(parts[0]), std::string(module)});
}

}  // namespace

const KernelFunction* KernelSymbols::Find(uint64_t address) {
  const auto known = by_end_.upper_bound(address);
  if (known != by_end_.end() && known->second.start <= address) return &known->second;
  auto found = Parse(address, ask_(address));
  if (!found) {
    missed_ = true;
    return nullptr;
  }
  return &by_end_.insert_or_assign(found->first, std::move(found->second)).first->second;
}

void KernelSymbols::Recheck() {
  const size_t erased = absl::erase_if(by_end_, [this](const auto& entry) {
    const auto& [end, function] = entry;
    return function.module != "kernel" &&
           Parse(function.start, ask_(function.start)) != std::pair(end, function);
  });
  if (std::exchange(missed_, false) || erased > 0) ++generation_;
}

}  // namespace wideprof
