gputriage_module(serving USES io stats)

find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(gputriage_serving PRIVATE Eigen3::Eigen)
