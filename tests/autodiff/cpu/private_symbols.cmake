# Fails if the OBJECTS of the instruction set NAME define a weak symbol outside that set's namespaces. The linker keeps
# one copy of such a symbol, so this set's instructions could run on a processor that lacks them.

execute_process(COMMAND ${NM} --defined-only ${OBJECTS} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)

# Mangled names give each namespace with its length: xg::detail::cpu::avx2 is 2xg6detail3cpu4avx2.
string(LENGTH ${NAME} length)
set(private_pattern "3cpu${length}${NAME}|xgrad_xsimd_${NAME}")
if(NOT listing MATCHES "${private_pattern}")
    message(FATAL_ERROR "found no kernels of ${NAME} in ${OBJECTS}")
endif()

string(REGEX MATCHALL " [WVu] [^\n]+" shared "${listing}")
list(FILTER shared EXCLUDE REGEX "${private_pattern}")
list(FILTER shared EXCLUDE REGEX "DW\\.ref\\.__gxx_personality")  # a pointer that exception handling needs
if(shared)
    list(JOIN shared "\n" shared)
    message(FATAL_ERROR "the kernels of ${NAME} share these symbols:\n${shared}")
endif()
