find_package(SQLite3 REQUIRED)

gputriage_module(history USES diagnose report LINKS SQLite::SQLite3)
