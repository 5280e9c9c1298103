// Loads eight copies of a plugin, trains with each on two threads, and unloads them. It does not link xgrad.
#include <dlfcn.h>

#include <chrono>
#include <filesystem>
#include <iostream>
#include <thread>
#include <vector>

int main(int /*argc*/, char** argv) {
    std::vector<void*> plugins;
    for (int i = 0; i < 8; ++i) {
        const std::string path = "./plugin" + std::to_string(i) + ".so";
        std::filesystem::copy_file(argv[1], path, std::filesystem::copy_options::overwrite_existing);
        plugins.push_back(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
        if (plugins.back() == nullptr) {
            std::cerr << dlerror() << '\n';
            return 1;
        }
    }

    int converged_count = 0;
    for (void* plugin : plugins) {
        const auto train = reinterpret_cast<double (*)()>(dlsym(plugin, "train_identity"));
        std::thread([&] { converged_count += train() < 0.01; }).join();
        converged_count += train() < 0.01;
    }
    for (void* plugin : plugins) dlclose(plugin);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // a thread left in unloaded code would crash now
    return converged_count == 16 ? 0 : 1;
}
