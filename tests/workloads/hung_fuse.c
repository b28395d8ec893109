// hung_fuse FILE FOLDER: mounts a filesystem in which FOLDER/stuck is a copy of FILE. It never
// answers when a process of wideprof opens that.
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "workload.h"

static int device;

static void Reply(const struct fuse_in_header* request, int error, void* body, size_t size) {
  struct fuse_out_header header = {sizeof header + size, -error, request->unique};
  const struct iovec parts[] = {{&header, sizeof header}, {body, size}};
  Require(writev(device, parts, 2) > 0, "replying");
}

static int IsWideprof(unsigned pid) {
  char text[32];
  snprintf(text, sizeof text, "/proc/%u/comm", pid);
  const int name = open(text, O_RDONLY);
  const int is = read(name, text, 8) == 8 && memcmp(text, "wideprof", 8) == 0;
  close(name);
  return is;
}

int main(int argc, char** argv) {
  Require(argc == 3, "usage");
  const int file = open(argv[1], O_RDONLY);
  device = open("/dev/fuse", O_RDWR);
  char options[128];
  snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
  Require(file >= 0 && mount("hung", argv[2], "fuse", 0, options) == 0, "mounting");
  const struct fuse_attr attributes = {
      .ino = 2, .size = lseek(file, 0, SEEK_END), .mode = S_IFREG | 0755, .nlink = 1};

  static uint64_t buffer[1 << 15];
  const struct fuse_in_header* request = (void*)buffer;
  while (read(device, buffer, sizeof buffer) > 0) {
    if (request->opcode == FUSE_INIT) {
      struct fuse_init_out init = {.major = 7, .minor = 31, .max_write = 4096};
      Reply(request, 0, &init, sizeof init);
    } else if (request->opcode == FUSE_LOOKUP) {
      struct fuse_entry_out entry = {2, .entry_valid = 999, .attr_valid = 999, .attr = attributes};
      const int exists = strcmp((const char*)(request + 1), "stuck") == 0;
      Reply(request, exists ? 0 : ENOENT, &entry, exists ? sizeof entry : 0);
    } else if (request->opcode == FUSE_GETATTR) {
      struct fuse_attr_out reply = {.attr_valid = 999, .attr = attributes};
      Reply(request, 0, &reply, sizeof reply);
    } else if (request->opcode == FUSE_OPEN) {
      struct fuse_open_out opened = {0};
      if (!IsWideprof(request->pid)) Reply(request, 0, &opened, sizeof opened);
    } else if (request->opcode == FUSE_READ) {
      static char data[1 << 18];
      const struct fuse_read_in* wanted = (const void*)(request + 1);
      Reply(request, 0, data, pread(file, data, wanted->size, (off_t)wanted->offset));
    } else if (request->opcode != FUSE_INTERRUPT && request->opcode != FUSE_FORGET) {
      Reply(request, ENOSYS, NULL, 0);
    }
  }
  return 0;
}
