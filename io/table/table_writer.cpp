#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/array/npy_header.hpp>
#include <xgrad/io/file/atomic_file.hpp>
#include <xgrad/io/table/table_writer.hpp>
#include <xgrad/io/text/csv_text.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/json_text.hpp>
#include <xgrad/io/text/scanner.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <limits>

namespace xg::io {
namespace {

constexpr std::string_view table_writer_name = "TableWriter";
constexpr std::size_t table_buffer_bytes = 1 << 18;

template <class... Parts>
[[noreturn]] void fail_to_write_table(const std::filesystem::path& path, const Parts&... parts) {
    detail::fail(table_writer_name, "cannot write ", path, ": ", parts...);
}

}  // namespace

/// Base class that checks each row's cell count and writes complete rows in large chunks.
class TableWriter::Format {
public:
    Format(const std::filesystem::path& path, Index column_count)
        : path(path), file(path == "-" ? "/dev/stdout" : path, table_writer_name), column_count_(column_count) {}
    Format(const Format&) = delete;
    Format& operator=(const Format&) = delete;
    virtual ~Format() = default;

    virtual bool supports_text() const = 0;
    virtual void write_floats(std::span<const float> values) = 0;
    virtual void write_number(double value) = 0;
    virtual void write_number(Index value) = 0;
    virtual void write_text(std::string_view value) = 0;

    void end_row() {
        if (cell_count != column_count_)
            fail_to_write_table(path, "a row has ", cell_count, " cells for ", column_count_, " columns");
        finish_row();
        cell_count = 0;
        if (buffer.size() >= table_buffer_bytes) flush();
    }

    void commit() {
        if (cell_count != 0) fail_to_write_table(path, "commit() was called before end_row()");
        flush();
        finish_file();
        file.commit();
    }

protected:
    virtual void finish_row() = 0;
    virtual void finish_file() {}
    virtual void flush() {
        file.write(buffer);
        buffer.clear();
    }

    std::filesystem::path path;
    AtomicFile file;
    std::string buffer;
    Index cell_count = 0;  ///< so far in this row

private:
    Index column_count_;
};

namespace {

class DelimitedWriter final : public TableWriter::Format {
public:
    DelimitedWriter(const std::filesystem::path& path, const std::vector<std::string>& names, char delimiter)
        : Format(path, std::ssize(names)), delimiter_(delimiter) {
        for (const std::string& name : names) write_text(name);
        end_row();
    }

    bool supports_text() const override { return true; }

    void write_floats(std::span<const float> values) override {
        for (const float value : values) append_real(value);
    }
    void write_number(double value) override { append_real(value); }
    void write_number(Index value) override {
        start_cell();
        append_digits(value);
    }

    void write_text(std::string_view value) override {
        start_cell();
        // If a spreadsheet splits at semicolons, the line -5,1+f(x) is a formula, but -5,"1+f(x)" is not.
        const bool starts_with_sign = cell_count > 1 && (buffer[line_start_] == '-' || buffer[line_start_] == '+');
        detail::append_csv_text(buffer, value, delimiter_, starts_with_sign);
    }

private:
    void start_cell() {
        if (cell_count++ == 0) {
            line_start_ = buffer.size();
        } else {
            buffer += delimiter_;
        }
    }

    void append_digits(auto value, auto... format) {
        std::array<char, 32> digits;
        const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value, format...).ptr;
        buffer.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
    }

    template <class Real>
    void append_real(Real value) {
        start_cell();
        constexpr auto max_exact_integer = static_cast<Real>(Index{1} << std::numeric_limits<Real>::digits);
        if (std::abs(value) >= 100'000 && std::abs(value) <= max_exact_integer) {
            append_digits(value, std::chars_format::fixed);  // 100000, though 1e+05 is shorter
        } else if (!std::isnan(value)) {
            append_digits(value);
        }
    }

    void finish_row() override {
        if (cell_count == 1 && buffer.size() == line_start_) buffer += "\"\"";  // readers skip a blank line
        buffer += '\n';
    }

    char delimiter_;
    std::size_t line_start_ = 0;  ///< in the buffer
};

class JsonLinesWriter final : public TableWriter::Format {
public:
    JsonLinesWriter(const std::filesystem::path& path, const std::vector<std::string>& names)
        : Format(path, std::ssize(names)) {
        for (const std::string& name : names)
            keys_.push_back((keys_.empty() ? "{" : ",") + detail::quote_json(name) + ':');
    }

    bool supports_text() const override { return true; }

    void write_floats(std::span<const float> values) override {
        for (const float value : values) append_number(value);
    }
    void write_number(double value) override { append_number(value); }
    void write_number(Index value) override { append_cell(std::to_string(value)); }
    void write_text(std::string_view value) override { append_cell(detail::quote_json(value)); }

private:
    void append_number(auto value) { append_cell(std::isfinite(value) ? format_shortest(value) : "null"); }

    void append_cell(std::string_view json) {
        const auto column = static_cast<std::size_t>(cell_count++);
        if (column < keys_.size()) buffer.append(keys_[column]).append(json);
    }

    void finish_row() override { buffer += keys_.empty() ? "{}\n" : "}\n"; }

    std::vector<std::string> keys_;  ///< each with its leading '{' or ',' and its trailing ':'
};

/// The header contains the row count, so it is rewritten at the end. For a stream, rows are spooled to a temporary
/// file.
template <class Real>
class NpyWriter final : public TableWriter::Format {
public:
    NpyWriter(const std::filesystem::path& path, const Shape& row_shape)
        : Format(path, row_shape.numel()), shape_(row_shape.with_new_axis(0, 0)) {
        if (file.is_stream()) {
            spool_file_.reset(std::tmpfile());
            check_spool_io(spool_file_ != nullptr);
        } else {
            file.write(format_header());
        }
    }

    bool supports_text() const override { return false; }

    void write_floats(std::span<const float> values) override {
        if constexpr (std::same_as<Real, float>) {
            append(values);
        } else {
            for (const float value : values) write_number(value);
        }
    }
    void write_number(double value) override { append(std::array{static_cast<Real>(value)}); }
    void write_number(Index value) override { append(std::array{static_cast<Real>(value)}); }
    void write_text(std::string_view) override { fail_to_write_table(path, "an npy file cannot store text"); }

private:
    std::string format_header() const { return detail::format_npy_header(dtype_of<Real>, shape_); }

    void append(std::span<const Real> values) {
        buffer.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
        cell_count += std::ssize(values);
    }

    void finish_row() override { ++shape_[0]; }

    void flush() override {
        if (!spool_file_) return Format::flush();
        check_spool_io(std::fwrite(buffer.data(), 1, buffer.size(), spool_file_.get()) == buffer.size());
        buffer.clear();
    }

    void finish_file() override {
        if (!spool_file_) return file.rewrite_start(format_header());
        check_spool_io(std::fseek(spool_file_.get(), 0, SEEK_SET) == 0);
        file.write(format_header());
        std::vector<char> chunk(table_buffer_bytes);
        while (std::feof(spool_file_.get()) == 0) {
            const std::size_t read_count = std::fread(chunk.data(), 1, chunk.size(), spool_file_.get());
            check_spool_io(std::ferror(spool_file_.get()) == 0);
            file.write({chunk.data(), read_count});
        }
    }

    void check_spool_io(bool succeeded) const {
        if (!succeeded) fail_to_write_table(path, "temporary file: ", std::generic_category().message(errno));
    }

    Shape shape_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> spool_file_{nullptr, std::fclose};
};

std::string get_lowercase_extension(const std::filesystem::path& path) {
    std::string extension = path.extension();
    for (char& c : extension) c = detail::to_ascii_lower(c);
    return extension;
}

bool is_unsupported_extension(std::string_view extension) {
    static constexpr auto extensions = std::to_array<std::string_view>(
        {".7z",   ".arrow", ".avro",        ".bz2",     ".db",   ".feather", ".gz",  ".h5",  ".hdf5",
         ".htm",  ".html",  ".idx",         ".jpg",     ".json", ".jsonl",   ".lz4", ".mat", ".ndjson",
         ".npz",  ".ods",   ".orc",         ".parquet", ".pdf",  ".pickle",  ".pkl", ".png", ".pq",
         ".pt",   ".pth",   ".safetensors", ".sqlite",  ".svg",  ".tar",     ".tgz", ".xls", ".xlsb",
         ".xlsm", ".xlsx",  ".xml",         ".xz",      ".yaml", ".zip",     ".zst"});
    return std::ranges::contains(extensions, extension);
}

}  // namespace

TableWriter::TableWriter(const std::filesystem::path& path, const std::vector<std::string>& names,
                         const Shape& row_shape, bool wide) {
    const std::string extension = get_lowercase_extension(path);
    if (is_unsupported_extension(extension)) {
        fail_to_write_table(path, "tables are written as .csv, .tsv or .npy, not as ", extension);
    }
    const Shape npy_row_shape = row_shape.empty() ? Shape{names.size()} : row_shape;
    if (supports_text(path)) {
        format_ =
            std::make_unique<DelimitedWriter>(path, names, extension == ".tsv" || extension == ".tab" ? '\t' : ',');
    } else if (wide) {
        format_ = std::make_unique<NpyWriter<double>>(path, npy_row_shape);
    } else {
        format_ = std::make_unique<NpyWriter<float>>(path, npy_row_shape);
    }
}

TableWriter::TableWriter(JsonLines, const std::filesystem::path& path, const std::vector<std::string>& names)
    : format_(std::make_unique<JsonLinesWriter>(path, names)) {}

TableWriter::~TableWriter() = default;

bool TableWriter::supports_text() const { return format_->supports_text(); }
bool TableWriter::supports_text(const std::filesystem::path& path) { return get_lowercase_extension(path) != ".npy"; }
void TableWriter::number(float value) { format_->write_floats({&value, 1}); }
void TableWriter::number(double value) { format_->write_number(value); }
void TableWriter::number(Index value) { format_->write_number(value); }
void TableWriter::numbers(std::span<const float> values) { format_->write_floats(values); }
void TableWriter::text(std::string_view value) { format_->write_text(value); }
void TableWriter::end_row() { format_->end_row(); }
void TableWriter::commit() { format_->commit(); }

}  // namespace xg::io
