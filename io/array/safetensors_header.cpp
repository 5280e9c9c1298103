#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/array/safetensors_header.hpp>
#include <xgrad/io/text/utf8.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace xg::detail {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";

/// A SAX pass that rejects duplicate keys and deep nesting, which `Json::parse` would accept.
class StrictJsonValidator final : public Json::json_sax_t {
public:
    explicit StrictJsonValidator(const SafetensorsErrorContext& context) : context_(context) {}

    bool start_object(std::size_t /*size*/) override { return enter(); }
    bool start_array(std::size_t /*size*/) override { return enter(); }
    bool end_object() override { return leave(); }
    bool end_array() override { return leave(); }
    bool key(std::string& name) override {
        if (!keys_.back().insert(name).second)
            context_.fail("the header has the key ", quote_tensor_name(name), " twice");
        return true;
    }
    bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
        context_.fail("the header is not JSON in UTF-8, at byte ", position);
    }

    bool null() override { return true; }
    bool boolean(bool /*value*/) override { return true; }
    bool number_integer(std::int64_t /*value*/) override { return true; }
    bool number_unsigned(std::uint64_t /*value*/) override { return true; }
    bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
    bool string(std::string& /*value*/) override { return true; }
    bool binary(Json::binary_t& /*value*/) override { return true; }

private:
    bool enter() {
        constexpr std::size_t max_depth = 16;  // the format needs 3
        if (keys_.size() == max_depth) context_.fail("the header nests more than ", max_depth, " levels");
        keys_.emplace_back();
        return true;
    }
    bool leave() {
        keys_.pop_back();
        return true;
    }

    const SafetensorsErrorContext& context_;
    std::vector<std::set<std::string>> keys_;  ///< of each open object
};

io::Metadata parse_metadata(const SafetensorsErrorContext& context, const Json& entry) {
    if (entry.is_null()) return {};
    if (!entry.is_object() || !std::all_of(entry.begin(), entry.end(), std::mem_fn(&Json::is_string))) {
        context.fail("the metadata is not a map from strings to strings");
    }
    return entry.get<io::Metadata>();
}

std::vector<Index> parse_sizes(const SafetensorsErrorContext& context, const Json& entry, const char* field) {
    const auto is_size = [](const Json& item) { return item.is_number_unsigned() && item.get<Index>() >= 0; };
    const auto list = entry.find(field);
    if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_size)) {
        context.fail(field, " must be a list of integers from 0 to 2^63 - 1");
    }
    return list->get<std::vector<Index>>();
}

StoredTensor parse_stored_tensor(const SafetensorsErrorContext& file_context, const std::string& name,
                                 const Json& entry) {
    const SafetensorsErrorContext context = file_context.with_tensor(name);
    const auto dtype = entry.find("dtype");
    if (dtype == entry.end() || !dtype->is_string()) context.fail("dtype is missing");

    const std::vector<Index> sizes = parse_sizes(context, entry, "shape");
    if (std::ssize(sizes) > max_rank)
        context.fail("shape has ", sizes.size(), " axes, and a tensor has at most ", max_rank);
    try {
        check_shape({}, sizes);
    } catch (const Error& error) {
        context.fail(error.message());
    }

    const std::vector<Index> offsets = parse_sizes(context, entry, "data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1])
        context.fail("data_offsets must be [begin, end] with begin <= end");
    return {name, dtype->get<std::string>(), sizes, static_cast<std::uint64_t>(offsets[0]),
            static_cast<std::uint64_t>(offsets[1])};
}

}  // namespace

SafetensorsHeader parse_safetensors_header(const SafetensorsErrorContext& context, const std::string& text) {
    // The reference implementation allows leading whitespace.
    if (const std::size_t start = text.find_first_not_of(" \t\r\n"); start == text.npos || text[start] != '{') {
        context.fail("not a safetensors file: the header does not start with '{'");
    }
    // The JSON parser would treat a NUL byte as the end of the input.
    if (text.contains('\0')) context.fail("the header contains a NUL byte");
    StrictJsonValidator validator(context);
    Json::sax_parse(text, &validator);

    SafetensorsHeader header;
    const Json document = Json::parse(text);
    for (const auto& [name, entry] : document.get_ref<const Json::object_t&>()) {
        if (name == metadata_key) {
            header.metadata = parse_metadata(context, entry);
        } else {
            header.tensors.push_back(parse_stored_tensor(context, name, entry));
        }
    }

    std::ranges::sort(header.tensors, {},
                      [](const StoredTensor& stored) { return std::pair(stored.begin, stored.end); });
    std::uint64_t previous_end = 0;
    for (const StoredTensor& stored : header.tensors) {
        if (stored.begin < previous_end) context.fail("tensor ", quote_tensor_name(stored.name), " overlaps another");
        if (stored.begin > previous_end) context.fail("there is a gap before tensor ", quote_tensor_name(stored.name));
        previous_end = stored.end;
    }
    return header;
}

std::string format_safetensors_header(const SafetensorsErrorContext& context, const SafetensorsHeader& header) {
    Json document = Json::object();
    if (!header.metadata.empty()) document[metadata_key] = header.metadata;
    for (const auto& [name, dtype, shape, begin, end] : header.tensors) {
        if (name == metadata_key) context.fail("the format reserves the name ", quote_tensor_name(name));
        Json& entry = document[name];
        entry["dtype"] = dtype;
        entry["shape"] = std::vector(shape.begin(), shape.end());
        entry["data_offsets"] = std::vector{begin, end};
    }
    try {
        return document.dump();
    } catch (const Json::type_error& error) {
        context.fail("names and metadata must be UTF-8: ", error.what());
    }
}

std::string quote_tensor_name(const std::string& name) { return quote_name(name, 200); }

SafetensorsErrorContext SafetensorsErrorContext::with_tensor(const std::string& name) const {
    SafetensorsErrorContext context = *this;
    context.tensor_prefix_ = "tensor " + quote_tensor_name(name) + ": ";
    return context;
}

}  // namespace xg::detail
