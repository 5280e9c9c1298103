// Reading and writing files. Link with xgrad::train.
#pragma once

#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/array/idx.hpp>
#include <xgrad/io/array/mapped_array.hpp>
#include <xgrad/io/array/npy.hpp>
#include <xgrad/io/array/safetensors.hpp>
#include <xgrad/io/file/atomic_file.hpp>
#include <xgrad/io/image/grid.hpp>
#include <xgrad/io/image/plot.hpp>
#include <xgrad/io/image/png.hpp>
#include <xgrad/io/table/table.hpp>
#include <xgrad/io/table/table_writer.hpp>
