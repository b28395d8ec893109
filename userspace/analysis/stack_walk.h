// Visits every sample with its stack, at the cost of the differences between stacks rather than of
// their depth.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// Moves a current stack through `samples`, which are of `profile`, and tells `visitor` each step:
//   visitor.Enter(FrameId)    a frame is pushed
//   visitor.Leave(FrameId)    the innermost frame is popped
//   visitor.Visit(Sample)     the current stack is this sample's
// The stack starts and ends empty. Samples are visited in no stated order, but always the same one.
template <typename Visitor>
void WalkStacks(const Profile& profile, absl::Span<const Sample> samples, Visitor& visitor) {
  const StackNode* const nodes = profile.stack_nodes.data();
  StackId current = kEmptyStack;
  std::vector<FrameId> entering;
  const auto move_to = [&](StackId target) {
    // A caller is an earlier node, so the later of the two can't be their common ancestor.
    // Adding one wraps kEmptyStack round to before all nodes.
    StackId common = target;
    while (common != current) {
      for (; common + 1 > current + 1; common = nodes[common].caller) {
        entering.push_back(nodes[common].frame);
      }
      for (; current + 1 > common + 1; current = nodes[current].caller) {
        visitor.Leave(nodes[current].frame);
      }
    }
    for (; !entering.empty(); entering.pop_back()) visitor.Enter(entering.back());
    current = target;
  };

  // Stacks share nodes within a thread, so samples are taken thread by thread, but only within a
  // window whose nodes stay in the CPU's cache.
  constexpr size_t kWindow = 8192;
  constexpr uint32_t kNone = UINT32_MAX;
  std::vector<uint32_t> first_of_thread(profile.threads.size(), kNone);
  std::vector<uint32_t> next_of_thread(kWindow);
  for (size_t start = 0; start < samples.size(); start += kWindow) {
    const Sample* const window = &samples[start];
    const uint32_t count = std::min(kWindow, samples.size() - start);
    for (uint32_t i = count; i-- > 0;) {
      next_of_thread[i] = std::exchange(first_of_thread[window[i].thread], i);
    }
    for (uint32_t i = 0; i < count; ++i) {
      for (uint32_t at = std::exchange(first_of_thread[window[i].thread], kNone); at != kNone;
           at = next_of_thread[at]) {
        move_to(window[at].stack);
        visitor.Visit(window[at]);
      }
    }
  }
  move_to(kEmptyStack);
}

}  // namespace wideprof
