gputriage_module(thermal USES telemetry stats)

find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(gputriage_thermal PRIVATE Eigen3::Eigen)
