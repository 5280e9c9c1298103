# The compiler and the libraries that xgrad needs, for a system without Debian's packages or without root.
name: xgrad
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx >=16
  - cmake >=4.4
  - ninja
  - pkg-config
  # xgrad::xgrad
  - xtensor >=0.27
  - xtl >=0.8
  - xsimd >=13.2  # the newest that xtensor accepts
  # xgrad::train and the command
  - nlohmann_json >=3.12
  - libiconv
  - libpng >=1.6
  - libutf8proc >=2.11
  - zlib >=1.3
  - cli11 >=2.7
  # xgrad::mpi
  - openmpi >=5
  # the tests
  - doctest >=2.5
  - gtest >=1.18
