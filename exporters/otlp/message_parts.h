// Lays a message's parts end to end, so that large ones are copied only once.
#pragma once

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <utility>
#include <vector>

#include "userspace/base/huge_pages.h"

namespace wideprof {

class MessageParts {
 public:
  void Add(std::string bytes) {
    size_ += bytes.size();
    parts_.push_back(std::move(bytes));
  }
  void Add(uint32_t field, MessageParts message) {
    std::string head;
    protozero::add_varint_to_buffer(&head, field << 3 | 2);
    protozero::add_varint_to_buffer(&head, message.size_);
    Add(std::move(head));
    for (std::string& part : message.parts_) Add(std::move(part));
  }
  std::string Join() {
    std::string whole;
    ReserveInHugePages(whole, size_);
    for (std::string& part : parts_) whole += std::exchange(part, {});
    return whole;
  }

 private:
  std::vector<std::string> parts_;
  size_t size_ = 0;
};

}  // namespace wideprof
