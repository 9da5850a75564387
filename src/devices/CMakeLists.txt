gputriage_module(devices USES telemetry LINKS ${CMAKE_DL_LIBS})
