#include "userspace/tracker/process.h"

#include <algorithm>

#include "bpf/abi.h"

namespace wideprof {

const Mapping* AddressSpace::Find(uint64_t address) const {
  const absl::Span<const Mapping> all = mappings();
  const auto* found = std::ranges::upper_bound(all, address, {}, &Mapping::end);
  return found != all.end() && found->start <= address ? found : nullptr;
}

bool AddressSpace::Has(const Mapping& mapping) const {
  const Mapping* known = Find(mapping.start);
  return known != nullptr && known->file == mapping.file && known->end >= mapping.end &&
         (mapping.file->id == WP_BINARY_ANONYMOUS ||
          known->OffsetOf(mapping.start) == mapping.file_offset);
}

void AddressSpace::Insert(Mapping mapping) {
  // The kernel gives an address as the offset of a mapping with no file.
  if (mapping.file->binary.kind != Binary::Kind::kFile) mapping.file_offset = 0;
  if (mapping.start >= mapping.end || Has(mapping)) return;
  if (list_.use_count() != 1) {
    auto own = std::make_shared<std::vector<Mapping>>();
    own->reserve(mappings().size() + 8);
    own->assign(mappings().begin(), mappings().end());
    list_ = std::move(own);
  }
  std::vector<Mapping>& list = *list_;
  auto first = std::ranges::upper_bound(list, mapping.start, {}, &Mapping::end);
  auto last = std::ranges::lower_bound(list, mapping.end, {}, &Mapping::start);
  const bool anonymous = mapping.file->id == WP_BINARY_ANONYMOUS;
  // A JIT makes its pages executable a few at a time, and they would fill the list.
  if (anonymous && first != list.begin() && first[-1].end == mapping.start &&
      first[-1].file == mapping.file) {
    --first;
  }
  if (anonymous && last != list.end() && last->start == mapping.end && last->file == mapping.file) {
    ++last;
  }

  absl::InlinedVector<Mapping, 3> pieces;
  std::optional<Mapping> tail;
  std::optional<int64_t> joined_since_ns;
  bool replaces = false;
  for (auto old = first; old != last; ++old) {
    // More of the same code, as when mprotect has joined two pieces of it, is no replacement.
    if (old->file == mapping.file &&
        (anonymous || old->OffsetOf(mapping.start) == mapping.file_offset)) {
      if (old->start < mapping.start) {
        mapping.file_offset = old->file_offset;
        mapping.start = old->start;
      }
      mapping.end = std::max(mapping.end, old->end);
      joined_since_ns = std::max(joined_since_ns.value_or(0), old->since_ns);
      mapping.replaced = std::max(mapping.replaced, old->replaced);
      continue;
    }
    replaces = true;
    mapping.replaced = std::max(mapping.replaced, old->replaced + 1);
    if (old->start < mapping.start) pieces.emplace_back(*old).end = mapping.start;
    if (old->end > mapping.end) {
      tail = *old;
      tail->file_offset = old->OffsetOf(mapping.end);
      tail->start = mapping.end;
    }
  }
  if (!replaces) mapping.since_ns = joined_since_ns.value_or(mapping.since_ns);
  pieces.push_back(std::move(mapping));
  if (tail) pieces.push_back(*std::move(tail));
  if (list.size() - (last - first) + pieces.size() > WP_MAX_MAPPINGS) {
    list.erase(first, last);  // its addresses are then unknown, not mistaken
    return;
  }
  list.insert(list.erase(first, last), std::make_move_iterator(pieces.begin()),
              std::make_move_iterator(pieces.end()));
}

}  // namespace wideprof
