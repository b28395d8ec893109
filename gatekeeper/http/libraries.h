// libmicrohttpd and GnuTLS, for connections' jobs alone. Linked, they would hold 3 MB of the
// daemon's memory at rest; loading them takes a job 1.5 ms.
#pragma once

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <microhttpd.h>

#include "userspace/base/shared_library.h"

namespace wideprof::http {

// Null if it is not installed. The first call must come before confinement.
inline void* HttpLibrary() {
  static void* const library = dlopen("libmicrohttpd.so.12", RTLD_LAZY);
  return library;
}

}  // namespace wideprof::http

// A function of libmicrohttpd or, since it links to that, of GnuTLS.
#define LIBRARY(function) WIDEPROF_FUNCTION_IN(::wideprof::http::HttpLibrary(), function)
