// The entry point of the test executables.
#define DOCTEST_CONFIG_IMPLEMENT
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <doctest/doctest.h>

#include <iostream>

/// Exits with 77, which CTest reports as skipped, if XGRAD_ISA names an instruction set that this CPU lacks.
int main(int argc, char** argv) {
    try {
        const std::string_view instruction_set = xg::instruction_set();
        std::cout << "instruction set: " << instruction_set << '\n';
    } catch (const xg::Error& error) {
        constexpr int skip_exit_code = 77;
        std::cout << error.what() << '\n';
        return skip_exit_code;
    }
    return doctest::Context(argc, argv).run();
}
