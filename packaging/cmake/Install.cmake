# What `cmake --install` puts where. The components, agent and collector, are the two packages.
include(GNUInstallDirs)

# fw_install_program(TARGET COMPONENT SECTION): with its man page, written from its --help, and its completion.
function(fw_install_program name component section)
  set(page ${PROJECT_BINARY_DIR}/${name}.${section})
  set(writer ${PROJECT_SOURCE_DIR}/packaging/make-man)
  add_custom_command(OUTPUT ${page} DEPENDS ${name} ${writer} VERBATIM
                     COMMAND sh ${writer} ${page} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${name}>)
  add_custom_target(${name}-man ALL DEPENDS ${page})
  add_dependencies(programs ${name}-man)
  install(TARGETS ${name} RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR} COMPONENT ${component})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
  install(FILES packaging/completion.bash RENAME ${name} COMPONENT ${component}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endfunction()

# fw_install_service(COMPONENT NAME): the unit flamewatch-NAME.service and the settings NAME.conf.
function(fw_install_service component name)
  install(CODE "set(name ${name})\nset(source \"${PROJECT_SOURCE_DIR}\")\nset(binary \"${PROJECT_BINARY_DIR}\")
                set(bindir \"${CMAKE_INSTALL_BINDIR}\")
                include(\"${PROJECT_SOURCE_DIR}/packaging/cmake/InstallService.cmake\")" COMPONENT ${component})
endfunction()

add_custom_target(programs)
set(docs ${CMAKE_INSTALL_DATADIR}/doc)

fw_install_program(flamewatch agent 1)
fw_install_program(flamewatch-agent agent 8)
fw_install_service(agent agent)
fw_install_service(agent tracker)
install(FILES systemd/flamewatch.sysusers RENAME flamewatch.conf DESTINATION lib/sysusers.d COMPONENT agent)
install(FILES systemd/flamewatch.tmpfiles RENAME flamewatch.conf DESTINATION lib/tmpfiles.d COMPONENT agent)
install(FILES systemd/read-yarn.conf config/rules.json config/modules.json
        DESTINATION ${CMAKE_INSTALL_DATADIR}/flamewatch COMPONENT agent)
install(FILES README.md DESTINATION ${docs}/flamewatch COMPONENT agent)
install(DIRECTORY docs DESTINATION ${docs}/flamewatch COMPONENT agent)

if(FW_COLLECTOR)
  fw_install_program(flamewatch-collector collector 8)
  fw_install_service(collector collector)
  install(FILES systemd/flamewatch-collector.sysusers RENAME flamewatch-collector.conf DESTINATION lib/sysusers.d
          COMPONENT collector)
  install(FILES config/prometheus-rules.yml DESTINATION ${docs}/flamewatch-collector COMPONENT collector)
  install(DIRECTORY docs DESTINATION ${docs}/flamewatch-collector COMPONENT collector)
endif()
