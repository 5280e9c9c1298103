#include "harness.hpp"
#include "targets.hpp"

#include <xgrad/io/array/idx.hpp>
#include <xgrad/io/array/npy.hpp>
#include <xgrad/io/array/safetensors.hpp>
#include <xgrad/tabular/loading/table.hpp>

#include <zlib.h>

namespace xg::fuzz {
namespace {

using ArrayReader = Tensor (*)(const std::filesystem::path&, std::optional<DType>);

/// Returns the file's array as f64, if it is valid, and checks that `TableReader` reads the same numbers.
std::optional<Tensor> read_checked_array(const MemoryFile& file, ArrayReader read) {
    std::vector<double> cells;
    Tensor array;
    const bool is_array = file.try_run([&] { array = read(file.path(), f64); });
    const bool is_table = file.try_run([&] {
        io::TableReader reader(file.path());
        while (const io::Rows* rows = reader.next())
            cells.insert(cells.end(), rows->numbers.begin(), rows->numbers.end());
    });
    if (!is_array) return {};
    require(!is_table || std::ranges::equal(cells, to_vector<double>(array), is_same_number), "the table differs");
    return array;
}

void check_array_reader(std::string_view bytes, ArrayReader read) {
    const MemoryFile plain(bytes);
    const std::optional<Tensor> array = read_checked_array(plain, read);

    if (!bytes.starts_with("\x1F\x8B")) {
        const MemoryFile compressed;
        gzFile file = gzopen(compressed.path().c_str(), "wb0");
        gzfwrite(bytes.data(), 1, bytes.size(), file);
        gzclose(file);
        const std::optional<Tensor> decompressed = read_checked_array(compressed, read);
        require(array ? decompressed && is_same_tensor(*array, *decompressed) : !decompressed,
                "gzip changes the outcome");
    }

    Tensor default_dtype_array;
    if (!plain.try_run([&] { default_dtype_array = read(plain.path(), {}); })) return;
    require(array && is_same_tensor(*array, default_dtype_array.to(f64)), "the dtype changes the numbers");
    const MemoryFile copy;
    io::write_npy(copy.path(), default_dtype_array);
    require(is_same_tensor(io::read_npy(copy.path()), default_dtype_array), "the array changes in a round trip");
}

}  // namespace

void fuzz_npy(std::string_view bytes) {
    bytes.contains("xgrad_table") ? fuzz_converted(bytes) : check_array_reader(bytes, io::read_npy);
}

void fuzz_converted(std::string_view bytes) {
    const MemoryFile file(bytes);
    train::Table table;
    const train::LoadTableOptions options{.window = bytes.size() % 3 == 0 ? 2 : 1,
                                          .memory = bytes.size() % 2 == 0 ? 1 : 1 << 20};
    if (!file.try_run([&] { table = train::load_table(file.path(), options); })) return;
    const Elements<float> values(table.values);
    require(std::ranges::none_of(values, [](float value) { return std::isinf(value); }), "a value is infinite");
    if (table.mapped) {
        for (const train::Batch& batch : train::Batches(table.mapped->examples))
            require(batch[0].size(1) == options.window * table.schema.size(), "a batch has other columns");
    }
    file.try_run([&] {
        require(train::load_table_as(file.path(), table.schema).size() == table.get_file_row_count(),
                "the file has other rows the second time");
    });
}

void fuzz_idx(std::string_view bytes) { check_array_reader(bytes, io::read_idx); }

void fuzz_safetensors(std::string_view bytes) {
    // For input of the form `{header}|data`, prepend the header size, which mutations would rarely keep consistent.
    std::string file_bytes(bytes);
    if (const std::uint64_t size = bytes.find('|'); bytes.starts_with('{') && size != bytes.npos) {
        file_bytes.erase(size, 1).insert(0, reinterpret_cast<const char*>(&size), sizeof(size));
    }
    const MemoryFile file(file_bytes);
    State state;
    if (!file.try_run([&] { state = io::load(file.path()); })) return;
    const io::Metadata metadata = io::load_metadata(file.path());

    const MemoryFile copy;
    io::save(copy.path(), state, metadata);
    const auto is_same_entry = [](const auto& a, const auto& b) {
        return a.first == b.first && is_same_tensor(a.second, b.second);
    };
    require(std::ranges::equal(io::load(copy.path()), state, is_same_entry), "the tensors change in a round trip");
    require(io::load_metadata(copy.path()) == metadata, "the metadata changes in a round trip");
}

}  // namespace xg::fuzz
