"""HMAX's stages as Triton kernels, each of which processes a batch of images of mixed shapes.

A stage's maps lie end to end in one flat buffer. A table of int32 (offset, height, width) rows
locates each map. The grid's first axis covers the largest map, and its second axis the images.
Arguments are tensors or scalars, which Triton types alike as `tl.tensor`.
"""

import triton
import triton.language as tl

# The coefficient of OpenCV's cubic interpolation.
_CUBIC = tl.constexpr(-0.75)
# OpenCV's area interpolation ignores a source pixel whose overlap is at most this.
_MIN_OVERLAP = tl.constexpr(1e-3)
_INFINITY = tl.constexpr(float("inf"))


@triton.jit
def _load_map(table: tl.tensor, index: tl.tensor) -> tuple:
    row = table + 3 * index
    return tl.load(row), tl.load(row + 1), tl.load(row + 2)


@triton.jit
def _apply_inhibition(units: tl.tensor, is_orientation: tl.tensor, level: tl.tensor) -> tl.tensor:
    """In (positions, orientations) `units`, zero values under `level` of a position's range."""
    low = tl.min(tl.where(is_orientation, units, _INFINITY), 1, keep_dims=True)
    high = tl.max(units, 1, keep_dims=True)
    return tl.where(units < tl.minimum(low + (high - low) * level, high), 0.0, units)


@triton.jit
def _locate_taps(
    index: tl.tensor, source_length: tl.tensor, length: tl.tensor, is_area: tl.tensor
) -> tuple:
    """Return the first source pixel of each output pixel, and its phase from 0 to 1."""
    # The source coordinate is a ratio of integers, so its floor is exact.
    centre = (2 * index + 1) * source_length + length
    numerator = tl.where(is_area, 2 * index * source_length, centre)
    phase = (numerator % (2 * length)).to(tl.float32) / (2 * length)
    return numerator // (2 * length) - tl.where(is_area, 0, 2), phase


@triton.jit
def _weigh_tap(tap: tl.tensor, phase: tl.tensor, scale: tl.tensor, is_area: tl.tensor) -> tl.tensor:
    """Return a tap's weight in area or cubic interpolation. `scale` is source over output size."""
    overlap = tl.minimum(phase + scale - tap, 1.0) - tl.maximum(phase - tap, 0.0)
    distance = tl.abs(phase + 1 - tap)
    inner = ((_CUBIC + 2) * distance - (_CUBIC + 3)) * distance * distance + 1
    outer = (((distance - 5) * distance + 8) * distance - 4) * _CUBIC
    area_weight = tl.where(overlap > _MIN_OVERLAP, overlap / scale, 0.0)
    return tl.where(is_area, area_weight, tl.where(distance <= 1, inner, outer))


@triton.jit
def _load_grey(pointers: tl.tensor, channel_count: tl.tensor) -> tl.tensor:
    """Return the Rec. 601 luma from 0 to 1, of uint8 or float32 pixels."""
    grey = _load_intensity(pointers)
    if channel_count == 3:
        green = _load_intensity(pointers + 1)
        blue = _load_intensity(pointers + 2)
        grey = 0.299 * grey + 0.587 * green + 0.114 * blue
    return grey


@triton.jit
def _load_intensity(pointers: tl.tensor) -> tl.tensor:
    values = tl.load(pointers).to(tl.float32)
    if pointers.dtype.element_ty == tl.uint8:
        # Rounded as on the host, so that a batch's dtype does not change an image's result.
        values = tl.div_rn(values, 255.0)
    return values


@triton.jit
def resize_images(
    sources: tl.tensor,
    source_table: tl.tensor,
    modes: tl.tensor,
    output: tl.tensor,
    table: tl.tensor,
    block_size: tl.constexpr,
) -> None:
    """Convert to grey and resize as OpenCV does. A row of `modes` is (channel count, is area)."""
    image = tl.program_id(1)
    offset, height, width = _load_map(table, image)
    if tl.program_id(0) * block_size >= height * width:
        return
    source_offset, source_height, source_width = _load_map(source_table, image)
    channel_count = tl.load(modes + 2 * image)
    is_area = tl.load(modes + 2 * image + 1) != 0
    pixel = tl.minimum(tl.program_id(0) * block_size + tl.arange(0, block_size), height * width - 1)
    top, y_phase = _locate_taps(pixel // width, source_height, height, is_area)
    left, x_phase = _locate_taps(pixel % width, source_width, width, is_area)
    y_scale = source_height.to(tl.float32) / height
    x_scale = source_width.to(tl.float32) / width
    total = tl.zeros((block_size,), tl.float32)
    for y_tap in range(tl.where(is_area, source_height // height + 2, 4)):
        y = tl.minimum(tl.maximum(top + y_tap, 0), source_height - 1)
        row_total = tl.zeros((block_size,), tl.float32)
        for x_tap in range(tl.where(is_area, source_width // width + 2, 4)):
            x = tl.minimum(tl.maximum(left + x_tap, 0), source_width - 1)
            pointers = sources + source_offset + (y * source_width + x) * channel_count
            weight = _weigh_tap(x_tap, x_phase, x_scale, is_area)
            row_total += weight * _load_grey(pointers, channel_count)
        total += _weigh_tap(y_tap, y_phase, y_scale, is_area) * row_total
    tl.store(output + offset + pixel, total)


@triton.jit(do_not_specialize=["size"])
def compute_s1(
    images: tl.tensor,
    image_table: tl.tensor,
    filters: tl.tensor,
    size: tl.tensor,
    min_norm: tl.tensor,
    inhibition: tl.tensor,
    s1: tl.tensor,
    s1_table: tl.tensor,
    orientation_count: tl.constexpr,
    depth: tl.constexpr,
    block_size: tl.constexpr,
) -> None:
    """Filter, normalise and inhibit one channel.

    `filters` is (size, size, depth), and each map of `s1` (rows, columns, depth), where `depth`
    is `orientation_count` padded with zeros to a power of two.
    """
    image = tl.program_id(1)
    offset, row_count, column_count = _load_map(s1_table, image)
    unit_count = row_count * column_count
    if tl.program_id(0) * block_size >= unit_count:
        return
    image_offset, _, width = _load_map(image_table, image)
    unit = tl.minimum(tl.program_id(0) * block_size + tl.arange(0, block_size), unit_count - 1)
    corners = images + image_offset + unit // column_count * width + unit % column_count
    orientation = tl.arange(0, depth)
    responses = tl.zeros((depth, block_size), tl.float32)
    energy = tl.zeros((block_size,), tl.float32)
    # A filter is symmetric under a 180° rotation, so opposite pixels share a product.
    half = size // 2
    for y in range(half + 1):
        for x in tl.range(tl.where(y < half, size, half), loop_unroll_factor=4):
            pixels = tl.load(corners + (y * width + x))
            opposite = tl.load(corners + ((size - 1 - y) * width + size - 1 - x))
            weights = tl.load(filters + (y * size + x) * depth + orientation)
            responses += weights[:, None] * (pixels + opposite)[None, :]
            energy += pixels * pixels + opposite * opposite
    centre = tl.load(corners + (half * width + half))
    centre_weights = tl.load(filters + (half * size + half) * depth + orientation)
    responses += centre_weights[:, None] * centre[None, :]
    norm = tl.sqrt(energy + centre * centre)
    gain = tl.where(norm < min_norm, 0.0, 1 / tl.maximum(norm, min_norm))
    units = tl.trans(tl.abs(responses)) * gain[:, None]
    units = _apply_inhibition(units, orientation[None, :] < orientation_count, inhibition)
    tl.store(s1 + ((offset + unit) * depth)[:, None] + orientation[None, :], units)


@triton.jit
def _pool_channel(
    s1: tl.tensor,
    s1_table: tl.tensor,
    row_ranges: tl.tensor,
    column_ranges: tl.tensor,
    maxima: tl.tensor,
    depth: tl.constexpr,
) -> tl.tensor:
    """Raise `maxima` to those of `s1` within each unit's (start, stop) ranges."""
    offset, _, width = _load_map(s1_table, tl.program_id(1))
    top = tl.load(row_ranges)
    left = tl.load(column_ranges)
    heights = tl.load(row_ranges + 1) - top
    widths = tl.load(column_ranges + 1) - left
    corners = s1 + ((offset + top * width + left) * depth)[:, None] + tl.arange(0, depth)[None, :]
    max_width = tl.max(widths, 0)
    for y in range(tl.max(heights, 0)):
        for x in range(max_width):
            is_inside = (y < heights) & (x < widths)
            values = tl.load(corners + (y * width + x) * depth, is_inside[:, None], 0.0)
            maxima = tl.maximum(maxima, values)
    return maxima


@triton.jit
def compute_c1(
    first_s1: tl.tensor,
    first_table: tl.tensor,
    second_s1: tl.tensor,
    second_table: tl.tensor,
    ranges: tl.tensor,
    range_starts: tl.tensor,
    inhibition: tl.tensor,
    c1: tl.tensor,
    c1_table: tl.tensor,
    orientation_count: tl.constexpr,
    depth: tl.constexpr,
    block_size: tl.constexpr,
) -> None:
    """Pool two channels into one band, whose maps are (orientations, rows, columns), and inhibit.

    From an image's entry in `range_starts`, `ranges` has a row for each C1 row and then for each
    C1 column: its (start, stop) in the first channel and in the second.
    """
    image = tl.program_id(1)
    offset, row_count, column_count = _load_map(c1_table, image)
    unit_count = row_count * column_count
    if tl.program_id(0) * block_size >= unit_count:
        return
    unit = tl.minimum(tl.program_id(0) * block_size + tl.arange(0, block_size), unit_count - 1)
    first_range = tl.load(range_starts + image)
    rows = ranges + 4 * (first_range + unit // column_count)
    columns = ranges + 4 * (first_range + row_count + unit % column_count)
    maxima = tl.zeros((block_size, depth), tl.float32)
    maxima = _pool_channel(first_s1, first_table, rows, columns, maxima, depth)
    maxima = _pool_channel(second_s1, second_table, rows + 2, columns + 2, maxima, depth)
    orientation = tl.arange(0, depth)[None, :]
    is_orientation = orientation < orientation_count
    pointers = c1 + offset * orientation_count + orientation * unit_count + unit[:, None]
    tl.store(pointers, _apply_inhibition(maxima, is_orientation, inhibition), is_orientation)


@triton.jit
def _decode_cells(codes: tl.tensor, row_count: tl.tensor, column_count: tl.tensor) -> tl.tensor:
    """Return the offset in a band of each cell of `Prototypes.codes`."""
    return ((codes >> 16) * row_count + (codes >> 8 & 255)) * column_count + (codes & 255)


@triton.jit
def match_in_windows(
    c1: tl.tensor,
    c1_table: tl.tensor,
    windows: tl.tensor,
    layout_indices: tl.tensor,
    starts: tl.tensor,
    codes: tl.tensor,
    values: tl.tensor,
    min_distances: tl.tensor,
    band_count: tl.constexpr,
    orientation_count: tl.constexpr,
    position_block: tl.constexpr,
    cell_block: tl.constexpr,
) -> None:
    """Write one prototype's minimum squared distance to one image, within its windows.

    `c1_table` is (images, bands, 3), and `windows` (layouts, prototypes, bands, 2, 2).
    """
    prototype = tl.program_id(0)
    image = tl.program_id(1)
    first_cell = tl.load(starts + prototype)
    stop_cell = tl.load(starts + prototype + 1)
    layout = tl.load(layout_indices + image).to(tl.int64)
    windows += (layout * tl.num_programs(0) + prototype) * band_count * 4
    minima = tl.full((position_block,), _INFINITY, tl.float32)
    for band in range(band_count):
        top = tl.load(windows + 4 * band).to(tl.int32)
        left = tl.load(windows + 4 * band + 2).to(tl.int32)
        width = tl.load(windows + 4 * band + 3) - left
        position_count = (tl.load(windows + 4 * band + 1) - top) * width
        offset, row_count, column_count = _load_map(c1_table, image * band_count + band)
        for first_position in range(0, position_count, position_block):
            position = tl.minimum(first_position + tl.arange(0, position_block), position_count - 1)
            corners = (top + position // width) * column_count + left + position % width
            pointers = c1 + offset * orientation_count + corners[:, None]
            sums = tl.zeros((position_block, cell_block), tl.float32)
            for first in range(first_cell, stop_cell, cell_block):
                cell = first + tl.arange(0, cell_block)[None, :]
                is_cell = cell < stop_cell
                cells = _decode_cells(tl.load(codes + cell, is_cell, 0), row_count, column_count)
                errors = tl.load(pointers + cells, is_cell, 0.0)
                errors -= tl.load(values + cell, is_cell, 0.0)
                sums += errors * errors
            minima = tl.minimum(minima, tl.sum(sums, 1))
    tl.store(min_distances + image * tl.num_programs(0) + prototype, tl.min(minima, 0))


@triton.jit(do_not_specialize=["size"])
def match_globally(
    c1: tl.tensor,
    c1_table: tl.tensor,
    size: tl.tensor,
    codes: tl.tensor,
    values: tl.tensor,
    partial_distances: tl.tensor,
    band_count: tl.constexpr,
    orientation_count: tl.constexpr,
    position_block: tl.constexpr,
    cell_block: tl.constexpr,
    prototype_block: tl.constexpr,
) -> None:
    """Write the minimum of ‖X‖² − 2 X·P over all patches X, for dense prototypes P of one `size`.

    `values` is (prototypes, cells), padded with zeros to whole blocks on both axes.
    """
    image = tl.program_id(1)
    prototype = tl.program_id(0) * prototype_block + tl.arange(0, prototype_block)
    cell_count = size * size * orientation_count
    rows = values + prototype[None, :] * (tl.cdiv(cell_count, cell_block) * cell_block)
    minima = tl.full((prototype_block,), _INFINITY, tl.float32)
    for band in range(band_count):
        offset, row_count, column_count = _load_map(c1_table, image * band_count + band)
        width = tl.maximum(column_count - size + 1, 0)
        position_count = tl.maximum(row_count - size + 1, 0) * width
        for first_position in range(0, position_count, position_block):
            position = tl.minimum(first_position + tl.arange(0, position_block), position_count - 1)
            corners = position // width * column_count + position % width
            pointers = c1 + offset * orientation_count + corners[:, None]
            products = tl.zeros((position_block, prototype_block), tl.float32)
            squares = tl.zeros((position_block, cell_block), tl.float32)
            for first in range(0, cell_count, cell_block):
                cell = first + tl.arange(0, cell_block)
                is_cell = cell < cell_count
                cells = _decode_cells(tl.load(codes + cell, is_cell, 0), row_count, column_count)
                patches = tl.load(pointers + cells[None, :], is_cell[None, :], 0.0)
                squares += patches * patches
                # Three TF32 products have the accuracy of one float32 product.
                weights = tl.load(rows + cell[:, None])
                products = tl.dot(patches, weights, products, input_precision="tf32x3")
            distances = tl.sum(squares, 1, keep_dims=True) - 2 * products
            minima = tl.minimum(minima, tl.min(distances, 0))
    tl.store(partial_distances + image * tl.num_programs(0) * prototype_block + prototype, minima)
