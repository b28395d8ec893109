// Which connections a door lets in. Each costs a process, so they are capped in number and rate.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/status.h"

namespace wideprof::http {

struct Caps {
  int total;  // for all but root
  int per_account;
  int for_root;
  // A burst may be two seconds' worth.
  int per_account_per_second;
  int total_per_second;
};

class Admission {
 public:
  explicit Admission(const Caps& caps) : caps_(caps) {}

  // Takes a place, or fails with kResourceExhausted. Half of the places, and of a burst, are
  // kept for accounts that hold fewer than two and have been slow to ask.
  absl::Status Enter(const std::string& account, bool is_root, int64_t now_ns);
  void Leave(const std::string& account, bool is_root);

  size_t remembered_accounts() const { return accounts_.size(); }

 private:
  struct Usage {
    int open = 0;
    int64_t paid_until_ns = 0;  // each connection moves it on; it may run only so far ahead of now
  };

  const Caps caps_;
  absl::flat_hash_map<std::string, Usage> accounts_;
  Usage total_;
  int open_for_root_ = 0;
};

}  // namespace wideprof::http
