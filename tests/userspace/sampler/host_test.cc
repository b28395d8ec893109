#include "userspace/sampler/host.h"

#include <gmock/gmock.h>

#include "userspace/sampler/cgroups.h"
#include "userspace/sampler/cpus.h"
#include "userspace/sampler/kernel_symbols.h"

namespace wideprof {
namespace {

using std::string_literals::operator""s;

TEST(CanReadUserMemorySafely, KnowsTheKernelsThatCanDeadlock) {
  EXPECT_FALSE(CanReadUserMemorySafely("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
  EXPECT_TRUE(CanReadUserMemorySafely("6.1.0-10-amd64", "#1 SMP Debian 6.1.38-1 (2023-07-14)"));
  EXPECT_FALSE(CanReadUserMemorySafely("6.2.0-39-generic", "#40-Ubuntu SMP"));
  EXPECT_FALSE(CanReadUserMemorySafely("6.3.9", "#1"));
  EXPECT_TRUE(CanReadUserMemorySafely("6.3.10", "#1"));
  EXPECT_TRUE(CanReadUserMemorySafely("6.4-rc7", "#1"));
  EXPECT_TRUE(CanReadUserMemorySafely("5.14.0-427.el9.x86_64", "#1"));
}

TEST(PlatformOfCpuInfo, TellsGenerationsApart) {
  EXPECT_EQ(PlatformOfCpuInfo("cpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Xeon: 2 GHz\n"),
            "Xeon: 2 GHz (family 6 model 85)");
  EXPECT_EQ(PlatformOfCpuInfo("CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n"),
            "arm64 implementer 0x41 part 0xd0c");
}

TEST(ParseCpuList, TakesRangesAndRefusesNonsense) {
  EXPECT_THAT(ParseCpuList("8,0-2,1").value(), testing::ElementsAre(0, 1, 2, 8));
  for (const char* text : {"", "a", "3-1", "-1", "1-", "1,,2", "0-999999999"}) {
    EXPECT_FALSE(ParseCpuList(text).ok()) << text;
  }
}

TEST(ParseCgroupMounts, PutsTheMostTellingFirst) {
  const std::vector<CgroupMount> mounts = ParseCgroupMounts(
      "1 0 0:1 / / rw - ext4 /dev/sda rw\n"
      "2 1 0:2 / /cg/systemd rw shared:3 - cgroup cgroup rw,xattr,name=systemd\n"
      "3 1 0:3 /box /cg/my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
      "4 1 0:4 / /cg/unified rw - cgroup2 cgroup2 rw\n",
      "5:cpu,cpuacct:/box\n1:name=systemd:/\n0::/\n");
  ASSERT_EQ(mounts.size(), 3);
  EXPECT_EQ(std::tuple(mounts[0].folder, mounts[0].hierarchy), std::tuple("/cg/unified", 0));
  EXPECT_EQ(std::tuple(mounts[2].folder, mounts[2].root, mounts[2].hierarchy),
            std::tuple("/cg/my cpu", "/box", 5));
  EXPECT_EQ(mounts[1].hierarchy, 1);
}

TEST(ContainerOfCgroup, KnowsTheRuntimesPaths) {
  const std::string id(64, 'a');
  for (const std::string& path :
       {"/docker/" + id, "/system.slice/docker-" + id + ".scope",
        "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" + id + ".scope",
        "/system.slice/kubepods-pod1.slice:cri-containerd:" + id,
        "/machine.slice/libpod-" + id + ".scope/container",
        "/docker/" + std::string(64, 'b') + "/docker/" + id}) {
    EXPECT_EQ(ContainerOfCgroup(path), id) << path;
  }
  EXPECT_EQ(ContainerOfCgroup("/lxc.payload.web/init.scope"), "web");
  EXPECT_EQ(ContainerOfCgroup("/machine.slice/libpod-conmon-" + id + ".scope"), "");
  EXPECT_EQ(ContainerOfCgroup("/system.slice/nginx.service"), "");
}

TEST(CgroupPathOfNames, TellsTheRootFromTheUnknown) {
  EXPECT_EQ(CgroupPathOfNames("b\0a\0\0"s), "/a/b");
  EXPECT_EQ(CgroupPathOfNames("\0"s), "/");
  EXPECT_EQ(CgroupPathOfNames(""), "");
}

TEST(KernelSymbols, AsksOncePerFunctionAndNoticesAnotherModule) {
  int questions = 0;
  std::string text = "read+0x10/0x80 [first]";
  KernelSymbols symbols([&](uint64_t) { return ++questions, text; });
  EXPECT_EQ(*symbols.Find(0x1010), (KernelFunction{0x1000, "read", "first"}));
  EXPECT_EQ(symbols.Find(0x107f)->name, "read");
  EXPECT_EQ(questions, 1);

  text = "read+0x0/0x80 [first]";
  symbols.Recheck();
  EXPECT_EQ(symbols.generation(), 0);
  text = "write+0x0/0x80 [second]";
  symbols.Recheck();
  EXPECT_EQ(symbols.generation(), 1);
  EXPECT_EQ(symbols.Find(0x1000)->module, "second");
  text = "0x5000";
  EXPECT_EQ(symbols.Find(0x5000), nullptr);
}

}  // namespace
}  // namespace wideprof
