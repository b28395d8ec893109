# A folder links only to folders above it in this list.
add_subdirectory(config)
add_subdirectory(listener)
add_subdirectory(raw)
add_subdirectory(duck)
add_subdirectory(store)
add_subdirectory(ingest)
add_subdirectory(query)
add_subdirectory(cli)
