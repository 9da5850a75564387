find_package(PkgConfig REQUIRED)

# From the bottom layer up: a module may use only those before it.
add_subdirectory(base)
add_subdirectory(io)
add_subdirectory(stats)
add_subdirectory(telemetry)
add_subdirectory(stragglers)
add_subdirectory(ingest)
add_subdirectory(diagnose)
add_subdirectory(report)
add_subdirectory(views)
add_subdirectory(demo)
add_subdirectory(cli)
