#pragma once

#include "support/temporary_directory.hpp"

#include <zlib.h>

#include <algorithm>
#include <vector>

/// A fixture that builds npy and IDX files byte by byte.
struct ArrayFiles : TemporaryDirectory {
    static std::string make_idx(char type, const std::vector<std::uint32_t>& sizes, const std::vector<int>& bytes) {
        std::string file{0, 0, type, static_cast<char>(sizes.size())};
        for (const std::uint32_t size : sizes) {
            for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(size >> shift);
        }
        for (const int byte : bytes) file += static_cast<char>(byte);
        return file;
    }

    static std::string make_npy_header(const std::string& dictionary, char version = 1) {
        const auto size = to_bytes<std::uint32_t>({static_cast<std::uint32_t>(dictionary.size())});
        return "\x93NUMPY" + std::string{version, 0} + size.substr(0, version == 1 ? 2 : 4) + dictionary;
    }

    static std::string make_dictionary(const std::string& type, const std::string& shape, bool fortran = false) {
        const std::string order = fortran ? "True" : "False";
        return "{'descr': '" + type + "', 'fortran_order': " + order + ", 'shape': " + shape + ", }";
    }

    static std::string make_npy(const std::string& type, const std::string& shape, const std::string& elements = "",
                                bool fortran = false) {
        return make_npy_header(make_dictionary(type, shape, fortran) + '\n') + elements;
    }

    /// NumPy's layout of a small array, whose elements start at byte 128.
    static std::string make_padded_npy(const std::string& type, const std::string& shape, const std::string& elements) {
        std::string text = make_dictionary(type, shape);
        text.resize(117, ' ');
        return make_npy_header(text + '\n') + elements;
    }

    template <class T>
    static std::string to_bytes(const std::vector<T>& numbers, bool big_endian = false) {
        std::string bytes;
        for (const T& number : numbers) {
            bytes.append(reinterpret_cast<const char*>(&number), sizeof(T));
            if (big_endian) std::reverse(bytes.end() - sizeof(T), bytes.end());
        }
        return bytes;
    }

    std::string gzip_compress(const std::string& bytes) const {
        gzFile file = gzopen((directory / "packed").c_str(), "wb1");
        gzfwrite(bytes.data(), 1, bytes.size(), file);
        gzclose(file);
        return read_file(directory / "packed");
    }
};
