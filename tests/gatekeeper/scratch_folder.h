// A folder for one test.
#pragma once

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace wideprof {

class ScratchFolder {
 public:
  ScratchFolder() { EXPECT_NE(mkdtemp(path_.data()), nullptr); }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  std::string Write(const std::string& name, const std::string& content, int mode = 0600) const {
    std::ofstream(*this / name) << content;
    chmod((*this / name).c_str(), mode);
    return *this / name;
  }

 private:
  std::string path_ = std::filesystem::canonical(testing::TempDir()) / "wideprof-XXXXXX";
};

}  // namespace wideprof
