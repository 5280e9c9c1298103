# Generates a source file from a page's C++ blocks: cmake -DPAGE=page.md -DSOURCE=page.cpp -P extract_code.cmake
#
# A block that defines `main` is a separate program. The other blocks are statements of one function, each in a scope
# nested in the previous block's, so it may use or redeclare earlier names. An HTML comment that starts with the line
# `<!-- cpp` is a hidden block, for declarations that the page assumes. On a page that has blocks, a table cell of code
# that ends in a semicolon is compiled too.
cmake_minimum_required(VERSION 4.4)

file(READ ${PAGE} remaining)
string(REGEX REPLACE "<!-- cpp\n(([^-]|-[^-])*)-->" "```cpp\n\\1```" remaining "${remaining}")
if(NOT remaining MATCHES "```cpp\n")
    file(WRITE ${SOURCE} "")
    return()
endif()
string(APPEND remaining "```cpp\n```")  # so that every table precedes a block
set(line_number 1)

# Moves the text before the next `delimiter` from `remaining` to `chunk`, and drops the delimiter. Sets `line_directive`
# to the position of the chunk.
function(read_until delimiter)
    set(line_directive "#line ${line_number} \"${PAGE}\"")
    string(FIND "${remaining}" "${delimiter}" length)
    if(length EQUAL -1)
        message(FATAL_ERROR "${PAGE}:${line_number}: unterminated code block")
    endif()
    string(SUBSTRING "${remaining}" 0 ${length} chunk)
    string(LENGTH "${chunk}${delimiter}" length)
    string(SUBSTRING "${remaining}" ${length} -1 remaining)
    string(REGEX REPLACE "[^\n]+" "" newlines "${chunk}${delimiter}")
    string(LENGTH "${newlines}" newline_count)
    math(EXPR line_number "${line_number} + ${newline_count}")
    return(PROPAGATE chunk remaining line_number line_directive)
endfunction()

# Every page may assume these headers. Only declarations are needed, so mpi.hpp compiles without MPI.
foreach(header xgrad/io.hpp xgrad/mpi.hpp xgrad/train.hpp xgrad/xgrad.hpp iostream thread)
    string(APPEND includes "#include <${header}>\n")
endforeach()

while(remaining MATCHES "```cpp\n")
    read_until("```cpp\n")
    string(REGEX REPLACE "\n[^\n]*\\| `([^`\n]*;)` \\|[^\n]*" "\n\t{\\1}" cells "\n${chunk}")
    string(REGEX REPLACE "\n[^\t\n][^\n]*" "\n" cells "${cells}")
    string(APPEND statements "${line_directive}${cells}\n")

    read_until("```")
    string(REGEX MATCHALL "#include [^\n]*\n" block_includes "${chunk}")
    string(APPEND includes ${block_includes})
    string(REGEX REPLACE "#include [^\n]*" "" block "${line_directive}\n${chunk}")
    if(block MATCHES "\nint main\\(")
        string(APPEND programs "namespace program_${line_number} {\n${block}}\n")
    else()
        string(APPEND statements "{\n${block}")
        string(APPEND closing_braces "}")
    endif()
endwhile()

# Only the global `main` may omit its return statement.
string(REPLACE "\nint main(" "\nauto main(" programs "${programs}")
cmake_path(GET PAGE STEM name)
string(MAKE_C_IDENTIFIER ${name} name)
file(WRITE ${SOURCE}
    "${includes}namespace ${name}_page {\n${programs}void run() {\n${statements}${closing_braces}\n}\n}\n")
