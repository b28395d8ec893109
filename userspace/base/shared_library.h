// Calls into a library that is loaded only when it is needed, since linking to it would cost every
// run its memory and its relocations.
#pragma once

#include <dlfcn.h>

// The function of that name in a handle from dlopen, with the type that its header declares.
#define WIDEPROF_FUNCTION_IN(library, function) \
  reinterpret_cast<decltype(&::function)>(dlsym(library, #function))
