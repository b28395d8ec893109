# Only its headers: the library is loaded when a daemon is first asked.
pkg_check_modules(curl REQUIRED libcurl>=7.85)
wideprof_library(client wideprof_api wideprof_dump)
target_include_directories(wideprof_client SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
