# Only their headers: each library is loaded when it is first needed.
pkg_check_modules(curl REQUIRED libcurl>=7.85 yaml-0.1)
wideprof_library(client wideprof_api wideprof_dump)
target_include_directories(wideprof_client SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
