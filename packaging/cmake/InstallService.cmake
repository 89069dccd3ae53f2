# Runs at install time, when the prefix is final: installs a unit that names the real paths, and its settings unless
# there are some already.
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
get_filename_component(programs "${bindir}" ABSOLUTE BASE_DIR "${prefix}")
set(settings "${prefix}/etc/flamewatch")
if(prefix MATCHES "^/usr(/local)?$")
  set(settings /etc/flamewatch)
endif()

file(READ "${source}/systemd/flamewatch-${name}.service" unit)
string(REPLACE "/usr/bin/flamewatch" "${programs}/flamewatch" unit "${unit}")
string(REPLACE "/etc/flamewatch" "${settings}" unit "${unit}")
file(WRITE "${binary}/flamewatch-${name}.service" "${unit}")
file(INSTALL "${binary}/flamewatch-${name}.service" DESTINATION "${prefix}/lib/systemd/system")

if(EXISTS "$ENV{DESTDIR}${settings}/${name}.conf")
  message(STATUS "Keeping: $ENV{DESTDIR}${settings}/${name}.conf")
else()
  file(INSTALL "${source}/config/${name}.conf" DESTINATION "${settings}")
endif()
