set(XGRAD_FASHION_MNIST /usr/share/datasets/fashion-mnist CACHE PATH "The directory of Fashion-MNIST's files")

# Each example checks its own result and exits with 1 on failure, so it is also a test, with the extra arguments.
function(add_example name libraries)
    add_executable(${name} ${name}.cpp)
    xgrad_set_options(${name})
    xgrad_limit_optimization(${name} -O1)  # the hot code is in the library
    target_link_libraries(${name} PRIVATE ${libraries})
    if(BUILD_TESTING)
        add_test(NAME examples/${name} COMMAND ${name} ${ARGN})
        set_tests_properties(examples/${name} PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1)
    endif()
endfunction()

set(training_text ${CMAKE_CURRENT_BINARY_DIR}/sentences.txt)
if(BUILD_TESTING)
    include(${PROJECT_SOURCE_DIR}/cmake/GenerateSentences.cmake)
    xgrad_generate_sentences(${training_text} 300)
endif()

add_example(custom_op xgrad::xgrad)
add_example(likelihood xgrad::xgrad)
add_example(parity xgrad::xgrad --quick)
add_example(text_model xgrad::xgrad --quick ${training_text})

add_example(learned_bases xgrad::train)
add_example(physics_informed xgrad::train --quick)
add_example(two_spirals xgrad::train --quick)
add_example(vanishing_gradients xgrad::train)

foreach(name deep_autoencoder fashion_classifier fashion_convnet overfitting variational_autoencoder)
    add_example(${name} xgrad::train --quick ${XGRAD_FASHION_MNIST})
endforeach()
add_example(fashion_autoencoder xgrad::train ${XGRAD_FASHION_MNIST})
if(BUILD_TESTING)
    set_tests_properties(examples/fashion_autoencoder PROPERTIES ENVIRONMENT OMP_NUM_THREADS=2 PROCESSORS 2)
endif()

find_package(GTest QUIET)
if(GTest_FOUND)
    add_example(googletest_gradcheck "xgrad::xgrad;GTest::gtest_main")
endif()

# The find_package test builds these against an installation. They are targets here for compile_commands.json.
file(GLOB sources CONFIGURE_DEPENDS find_package/*.cpp)
foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${name} PRIVATE xgrad::train)
endforeach()
