#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/io/array/checksum.hpp>
#include <xgrad/train/data/checksum.hpp>
#include <xgrad/train/data/mapped_dataset.hpp>

#include <sstream>

namespace xg::detail {
namespace {

constexpr Index checksum_block_bytes = 256 << 10;
constexpr Index max_mapped_block_count = 256;

train::Batch read_row_range(const train::Dataset& data, Index first, Index count) {
    const MappedDataset* const mapped = data.get_mapped();
    if (mapped == nullptr) return data.narrow(first, count).tensors();
    const DeviceScope cpu_scope(Device::cpu);
    train::Batch rows = data.select(arange(first, first + count)).tensors();
    for (const io::MappedArray& array : mapped->files().arrays) array.release();
    return rows;
}

}  // namespace

std::string compute_data_checksum(const train::Dataset& data) {
    if (data.size() == 0) return "none";
    const train::Batch first_row = read_row_range(data, 0, 1);
    Index row_bytes = 0;
    for (const Tensor& tensor : first_row) row_bytes += tensor.numel() * get_dtype_size(tensor.dtype());
    const Index block_row_count = std::max<Index>(checksum_block_bytes / std::max<Index>(row_bytes, 1), 1);
    const Index block_count = (data.size() + block_row_count - 1) / block_row_count;
    const Index sample_count =
        data.get_mapped() != nullptr ? std::min(block_count, max_mapped_block_count) : block_count;

    std::vector<Crc32> checksums(first_row.size());
    for (Index sample = 0; sample < sample_count; ++sample) {
        const Index block = sample_count == block_count ? sample : sample * (block_count - 1) / (sample_count - 1);
        const Index first = block * block_row_count;
        const train::Batch rows = read_row_range(data, first, std::min(block_row_count, data.size() - first));
        for (std::size_t i = 0; i < rows.size(); ++i) checksums[i].add_elements(rows[i]);
    }

    std::ostringstream text;
    text.imbue(std::locale::classic());
    for (std::size_t i = 0; i < first_row.size(); ++i) {
        Shape shape = first_row[i].shape();
        shape[0] = data.size();
        text << (i > 0 ? ", " : "") << first_row[i].dtype() << shape << ' ' << checksums[i].to_string();
    }
    return text.str();
}

}  // namespace xg::detail
