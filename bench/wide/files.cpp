// Benchmark cases for reading and writing files. pytorch_io_cases.py defines their NumPy and safetensors equivalents.
#include "files.hpp"

#include <xgrad/io.hpp>

namespace wide {
namespace {

Tensor read_csv(const std::string& path) {
    std::vector<float> values;
    io::TableReader reader(path);
    while (const io::Rows* rows = reader.next())
        values.insert(values.end(), rows->numbers.begin(), rows->numbers.end());
    return tensor(values);
}

}  // namespace

Tensor make_table(const CaseLabel& label) {
    return test::Sampler().uniform({label.size == "tiny" ? 64 : 10'000, 32}, f32);
}

void write_csv(const std::string& path, TensorRef table) {
    std::vector<std::string> names(static_cast<std::size_t>(table.size(1)), "x");
    for (std::size_t i = 0; i < names.size(); ++i) names[i] += std::to_string(i);
    io::TableWriter writer(path, names);
    const Elements<float> values(table);
    for (const float* row = values.begin(); row != values.end(); row += names.size()) {
        writer.numbers({row, names.size()});
        writer.end_row();
    }
    writer.commit();
}

void time_files(const Session& session) {
    using Path = const std::string&;
    struct FileFormat {
        std::string name;
        void (*write)(Path, TensorRef);
        Tensor (*read)(Path);
    };
    const std::vector<FileFormat> formats{
        {"safetensors", [](Path path, TensorRef x) { io::save(path, {{"x", x}}); },
         [](Path path) { return io::load(path).at("x"); }},
        {"npy", [](Path path, TensorRef x) { io::write_npy(path, x); }, [](Path path) { return io::read_npy(path); }},
        {"csv", write_csv, read_csv},
    };
    for (const FileFormat& format : formats) {
        for (const char* size : {"tiny", "large"}) {
            const CaseLabel write_label{"file", format.name + ".write", size};
            const CaseLabel read_label{"file", format.name + ".read", size};
            if (!session.is_selected(write_label) && !session.is_selected(read_label)) continue;
            const Tensor table = make_table(write_label);
            const std::string path = session.get_scratch_path(std::string(size) + "." + format.name);
            const auto write = [&] {
                format.write(path, table);
                return Tensors();
            };
            write();
            session.time_eager_call(write_label, {table}, write);
            session.time_eager_call(read_label, {table}, [&] { return Tensors{format.read(path)}; });
        }
    }
}

}  // namespace wide
