include(GNUInstallDirs)

install(TARGETS gputriage)
file(READ LICENSE own_licence)
file(READ cmake/dygraphs-notice.txt dygraphs_notice)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS LICENSE cmake/dygraphs-notice.txt)
file(WRITE ${PROJECT_BINARY_DIR}/copyright "${own_licence}\n${dygraphs_notice}")
install(FILES ${PROJECT_BINARY_DIR}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples deploy DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN *.sh PERMISSIONS
        OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# Programs read the schemas, and a system may leave documentation out. The link keeps the manual's own links whole.
install(DIRECTORY schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/gputriage)
set(reference ${PROJECT_BINARY_DIR}/reference)
file(RELATIVE_PATH docs_to_schemas ${CMAKE_INSTALL_FULL_DOCDIR} ${CMAKE_INSTALL_FULL_DATADIR}/gputriage/schemas)
file(CREATE_LINK ${docs_to_schemas} ${reference}/schemas SYMBOLIC)
install(FILES ${reference}/schemas DESTINATION ${CMAKE_INSTALL_DOCDIR})

install(DIRECTORY ${reference}/man1 DESTINATION ${CMAKE_INSTALL_MANDIR})
install(FILES ${reference}/gputriage.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME gputriage)
# Debian's zsh searches vendor-completions under /usr, and site-functions under /usr/local. The prefix is known only
# when installing.
install(CODE [[
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES "/usr$" AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions)
  endif()]])
install(FILES ${reference}/_gputriage DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_folder}")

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
