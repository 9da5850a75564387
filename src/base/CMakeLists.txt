find_package(fmt REQUIRED GLOBAL)
find_package(TBB REQUIRED)

gputriage_module(base LINKS TBB::tbb)
target_link_libraries(gputriage_base PUBLIC fmt::fmt)
