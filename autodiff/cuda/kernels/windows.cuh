// Convolution and pooling, one result element per call. Tensors are contiguous (batch, channels, height, width).
// "Input" and "output" refer to the forward op. A pixel is an index into an input plane, a position is an index into an
// output plane, and a tap is an index into the window.
namespace xg::kernels {

template <class I>
struct WindowAxis {
    /// Calls `action(tap, pixel)` for each tap of the window at `position` that is not padding.
    void for_each_tap(I position, auto action) const {
        for (I tap = 0; tap < window_size; ++tap) {
            const I pixel = position * stride - padding + tap * dilation;
            if (pixel >= 0 && pixel < input_size) action(tap, pixel);
        }
    }
    /// Calls `action(tap, position)` for each window that covers `pixel`.
    void for_each_window(I pixel, auto action) const {
        for (I tap = 0; tap < window_size; ++tap) {
            I position = pixel + padding - tap * dilation;
            if (position >= 0 && pop_coordinate(position, stride) == 0 && position < output_size) action(tap, position);
        }
    }

    I window_size, stride, dilation, padding;
    I input_size;
    I output_size;
};

/// Each of the first seven functions computes element `i` of the result of the primitive of the same name.
template <class T, class I>
struct Windows {
    T conv(I i, const T* input, const T* weight, const T* bias = nullptr) const {
        const I position = pop_coordinate(i, get_output_area());
        const I out_channel = pop_coordinate(i, group_count * out_channels);
        input += (i * group_count + divide(out_channel, out_channels)) * in_channels * get_input_area();
        T sum = bias != nullptr ? bias[out_channel] : 0;
        for_each_tap(position, [&](I tap, I pixel) {
            for (I in_channel = 0; in_channel < in_channels; ++in_channel) {
                sum = ::fma(input[in_channel * get_input_area() + pixel],
                            weight[(out_channel * in_channels + in_channel) * get_tap_count() + tap], sum);
            }
        });
        return sum;
    }

    T conv_backward_input(I i, const T* output, const T* weight, const T* bias = nullptr) const {
        const I pixel = pop_coordinate(i, get_input_area());
        const I in_channel = pop_coordinate(i, in_channels);
        output += i * out_channels * get_output_area();
        const I group = i % group_count;
        weight += (group * out_channels * in_channels + in_channel) * get_tap_count();
        T sum = bias != nullptr ? bias[group * in_channels + in_channel] : 0;
        for_each_window(pixel, [&](I tap, I position) {
            for (I out_channel = 0; out_channel < out_channels; ++out_channel) {
                sum = ::fma(output[out_channel * get_output_area() + position],
                            weight[out_channel * in_channels * get_tap_count() + tap], sum);
            }
        });
        return sum;
    }

    /// The result is (split_count, group_count, in_channels, taps, out_channels). Split `s` sums over the images whose
    /// index equals `s` modulo `split_count`.
    T conv_backward_weight(I i, const T* input, const T* output, I batch_size, I split_count) const {
        const I out_channel = pop_coordinate(i, out_channels);
        const I first_x = pop_coordinate(i, width.window_size) * width.dilation - width.padding;
        const I first_y = pop_coordinate(i, height.window_size) * height.dilation - height.padding;
        const I in_channel = pop_coordinate(i, in_channels);
        const I group = pop_coordinate(i, group_count);
        T sum = 0;
        for (I image = i; image < batch_size; image += split_count) {
            const T* const plane =
                input + ((image * group_count + group) * in_channels + in_channel) * get_input_area();
            const T* row = output + ((image * group_count + group) * out_channels + out_channel) * get_output_area();
            for (I y = first_y; y < first_y + height.output_size * height.stride;
                 y += height.stride, row += width.output_size) {
                T row_sum = 0;
                for (I column = 0; column < width.output_size && y >= 0 && y < height.input_size; ++column) {
                    const I x = first_x + column * width.stride;
                    if (x >= 0 && x < width.input_size)
                        row_sum = ::fma(plane[y * width.input_size + x], row[column], row_sum);
                }
                sum += row_sum;
            }
        }
        return sum;
    }

    /// With `values`, it returns their element at the maximum of `input`.
    T max_pool(I i, const T* input, const T* values = nullptr) const {
        const I position = pop_coordinate(i, get_output_area());
        const I pixel = find_argmax(input + i * get_input_area(), position);
        if (pixel < 0) return values != nullptr ? 0 : -std::numeric_limits<T>::infinity();
        return (values != nullptr ? values : input)[i * get_input_area() + pixel];
    }

    T max_pool_backward(I i, const T* input, const T* output) const {
        const I pixel = pop_coordinate(i, get_input_area());
        T sum = 0;
        for_each_window(pixel, [&](I, I position) {
            if (find_argmax(input + i * get_input_area(), position) == pixel)
                sum += output[i * get_output_area() + position];
        });
        return sum;
    }

    T sum_pool(I i, const T* input) const {
        const I position = pop_coordinate(i, get_output_area());
        T sum = 0;
        for_each_tap(position, [&](I, I pixel) { sum += input[i * get_input_area() + pixel]; });
        return sum;
    }

    T sum_pool_backward(I i, const T* output) const {
        const I pixel = pop_coordinate(i, get_input_area());
        T sum = 0;
        for_each_window(pixel, [&](I, I position) { sum += output[i * get_output_area() + position]; });
        return sum;
    }

    I get_input_area() const { return height.input_size * width.input_size; }
    I get_output_area() const { return height.output_size * width.output_size; }
    I get_tap_count() const { return height.window_size * width.window_size; }

    // The two-dimensional forms of WindowAxis's functions, with row-major taps, pixels and positions.
    void for_each_tap(I position, auto action) const {
        const I column = pop_coordinate(position, width.output_size);
        height.for_each_tap(position, [&](I tap_y, I y) {
            width.for_each_tap(
                column, [&](I tap_x, I x) { action(tap_y * width.window_size + tap_x, y * width.input_size + x); });
        });
    }
    void for_each_window(I pixel, auto action) const {
        const I column = pop_coordinate(pixel, width.input_size);
        height.for_each_window(pixel, [&](I tap_y, I y) {
            width.for_each_window(
                column, [&](I tap_x, I x) { action(tap_y * width.window_size + tap_x, y * width.output_size + x); });
        });
    }

    /// The pixel of the window's first NaN, or else of its first maximum. It is -1 if the window is all padding.
    I find_argmax(const T* plane, I position) const {
        I argmax = -1;
        T maximum = 0;
        for_each_tap(position, [&](I, I pixel) {
            if (argmax >= 0 && (maximum != maximum || plane[pixel] <= maximum)) return;
            maximum = plane[argmax = pixel];
        });
        return argmax;
    }

    WindowAxis<I> height;
    WindowAxis<I> width;
    I group_count;
    I in_channels;   ///< per group
    I out_channels;  ///< per group
};

}  // namespace xg::kernels
