// The only file that includes xtensor's headers by path, since they moved into subdirectories in xtensor 0.26.
#pragma once

#if __has_include(<xtensor/containers/xarray.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/views/xslice.hpp>
#define XGRAD_XTENSOR_IO <xtensor/io/xio.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xslice.hpp>
#define XGRAD_XTENSOR_IO <xtensor/xio.hpp>
#endif
