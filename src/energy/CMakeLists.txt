add_subdirectory(serving)
add_subdirectory(plant)
add_subdirectory(control)
add_subdirectory(simulation)
