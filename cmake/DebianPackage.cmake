# CPack settings for one .deb with every installed file.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "unspecified" CACHE STRING "The .deb's maintainer, as Name <address>")
set(CPACK_PACKAGE_DESCRIPTION [[
Tensors, gradients, layers, optimizers and a training loop on the CPU, as
libraries for CMake and pkg-config. The xgrad command trains an autoencoder on
a table or on images, for anomaly detection, compression or imputation.]])

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${BUILD_SHARED_LIBS})
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++ (>= 4:16), libopenmpi-dev, openmpi-bin")
# The dependencies of the public headers and of the static libraries. OpenMP comes with the compiler.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libxtensor-dev (>= ${xtensor_VERSION}), xtl-dev")
if(XGRAD_TRAIN AND NOT BUILD_SHARED_LIBS)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libpng-dev, libutf8proc-dev, zlib1g-dev")
endif()
include(CPack)
