include(GNUInstallDirs)

install(TARGETS gputriage)
file(READ LICENSE own_licence)
file(READ cmake/dygraphs-notice.txt dygraphs_notice)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS LICENSE cmake/dygraphs-notice.txt)
file(WRITE ${PROJECT_BINARY_DIR}/copyright "${own_licence}\n${dygraphs_notice}")
install(FILES ${PROJECT_BINARY_DIR}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gputriage developers")
set(CPACK_PACKAGE_DESCRIPTION "Reads the logs that a GPU cluster already keeps and ranks what is wrong,
with the evidence, the cost and what to do first.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
# dpkg-shlibdeps finds the libraries. The time zone database is read at run time, so it cannot see that.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
include(CPack)
