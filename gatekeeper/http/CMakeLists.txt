# Only their headers: the libraries are loaded in a connection's job.
pkg_check_modules(microhttpd REQUIRED libmicrohttpd>=0.9.73 gnutls)
wideprof_library(http wideprof_api)
target_include_directories(wideprof_http SYSTEM PRIVATE ${microhttpd_INCLUDE_DIRS})
