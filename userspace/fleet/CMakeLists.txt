# A folder links only to folders above it in this list.
add_subdirectory(config)
add_subdirectory(listener)
add_subdirectory(raw)
add_subdirectory(cli)
