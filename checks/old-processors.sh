# shellcheck shell=bash
# The regular x86-64 build selects the right kernels, passes the op tests and trains on CPUs with only SSE2, without
# AVX, and without AVX-512. qemu-user emulates each CPU, and stops a program at an unsupported instruction.
install_packages qemu-user
build test xgrad_autodiff_tests
build test xgrad_cli

work_directory=build/old-processors
mkdir -p $work_directory
awk 'BEGIN { print "x,y,side"
    for (i = 0; i < 200; ++i) print sin(i) "," 2 * sin(i) "," (sin(i) < 0 ? "left" : "right") }' \
    >$work_directory/line.csv
for pair in qemu64=baseline Nehalem=baseline Haswell-v4=avx2; do
    emulator=(qemu-x86_64 -cpu "${pair%=*},check=off")
    "${emulator[@]}" build/test/tests/xgrad_autodiff_tests \
        --source-file='*/ops/against_pytorch_test.cpp,*/cpu/random_test.cpp' | tee $work_directory/log
    grep -qx "instruction set: ${pair#*=}" $work_directory/log
    "${emulator[@]}" build/test/bin/xgrad train $work_directory/line.csv -o $work_directory/line.safetensors --epochs 5
done
