#pragma once

#include <dlfcn.h>

#include "workload.h"

// Opens one of the twin libraries, calls its Run and closes it.
INLINE void RunLibrary(const char* name, long ms) {
  void* library = dlopen(name, RTLD_NOW);
  Require(library != NULL, name);
  ((void (*)(long))dlsym(library, "Run"))(ms);
  dlclose(library);
}
