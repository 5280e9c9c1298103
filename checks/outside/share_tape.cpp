// With a shared xgrad, a tape that the program opens records the ops of its libraries.
#include "plugin.hpp"

int main() { return xg::grad(cube)(xg::full({}, 2.0)).item() == 12 ? 0 : 1; }
