"""HMAX as a careful PyTorch user would write it for the CPU: batched, with no unneeded position.

It takes our model's filters, prototypes and windows, so the two do the same work. It pools the
coarser scale of C1 to the finer one's grid adaptively, which differs a little at the edges.
"""

import numpy as np
import torch
from torch.nn import functional

from glancelab.features.gabor import MIN_PATCH_NORM, gabor_filters
from glancelab.models.hmax.architecture import get_layout


def apply_inhibition(units, level):
    if not level:
        return units
    low = units.amin(1, keepdim=True)
    high = units.amax(1, keepdim=True)
    return units.masked_fill_(units < torch.lerp(low, high, level), 0)


def compute_box_sum(maps, size):
    columns = functional.avg_pool2d(maps, (size, 1), 1, divisor_override=1)
    return functional.avg_pool2d(columns, (1, size), 1, divisor_override=1)


class Baseline:
    def __init__(self, encoder, shape):
        self.encoder = encoder
        self.layout = get_layout(encoder.architecture, shape)
        prototypes = encoder.prototypes
        count = encoder.architecture.orientations
        self.filters = [
            torch.tensor(gabor_filters(c.size, c.sigma, c.wavelength, count))[:, None]
            for c in encoder.architecture.channels
        ]
        self.groups = []
        for size in np.unique(prototypes.sizes).tolist():
            members = np.flatnonzero(prototypes.sizes == size)
            if encoder.is_global:
                self.groups.append(
                    (members, torch.tensor(prototypes.build_filters(size, count)[0]))
                )
            else:
                self.groups.append((members, self._compute_indices(members, size)))

    def _compute_indices(self, members, size):
        """Return each candidate position's prototype, C1 units and prototype values."""
        prototypes = self.encoder.prototypes
        layout = self.layout
        windows = self.encoder.get_windows(layout).astype(int)
        owners = []
        units = []
        cells = np.add.outer(np.arange(size) * layout.stride, np.arange(size)).ravel()
        value_indices = prototypes.starts[members, None] + np.arange(size**2)
        for i, prototype in enumerate(members):
            offsets = prototypes.orientations[value_indices[i]].astype(int) * layout.plane + cells
            for top, (rows, columns) in zip(layout.tops, windows[prototype], strict=True):
                for y in range(*rows):
                    units += [offsets + (top + y) * layout.stride + x for x in range(*columns)]
            owners += [i] * (len(units) - len(owners))
        values = prototypes.values[value_indices][owners]
        return torch.tensor(owners), torch.tensor(np.array(units)), torch.tensor(values)

    def compute_c1(self, images):
        architecture = self.encoder.architecture
        s1 = []
        bands = []
        for filters, level in zip(self.filters, self.layout.levels, strict=True):
            if images.shape[2:] != level:
                images = functional.interpolate(images, level, mode="bicubic")
            norms = compute_box_sum(images.square(), filters.shape[-1]).sqrt_()
            weights = filters.to(memory_format=torch.channels_last)
            units = functional.conv2d(images, weights).abs_().div_(norms.clamp_(min=MIN_PATCH_NORM))
            s1.append(apply_inhibition(units, architecture.inhibition))
        for band in architecture.bands:
            fine = functional.max_pool2d(s1[band.first_channel], band.pool_size, band.step)
            halves = functional.adaptive_max_pool2d(
                s1[band.first_channel + 1], [n + 1 for n in fine.shape[2:]]
            )
            pooled = torch.maximum(fine, functional.max_pool2d(halves, 2, 1))
            bands.append(apply_inhibition(pooled, architecture.inhibition))
        return bands

    @torch.inference_mode()
    def __call__(self, images):
        bands = self.compute_c1(torch.from_numpy(images)[:, None])
        nearest = torch.full((len(images), len(self.encoder.prototypes)), torch.inf)
        for members, group in self.groups:
            match = self._match_globally if self.encoder.is_global else self._match_in_windows
            nearest[:, members] = match(bands, group, len(members))
        return torch.exp(-torch.tensor(self.encoder.prototypes.sharpness) * nearest).numpy()

    def _match_globally(self, bands, patches, count):
        size = patches.shape[-1]
        min_distances = []
        for band in (band for band in bands if min(band.shape[2:]) >= size):
            products = functional.conv2d(band, -2 * patches, patches.square().sum((1, 2, 3)))
            min_distances.append(
                products.add_(compute_box_sum(band.square().sum(1, True), size)).amin((2, 3))
            )
        return torch.stack(min_distances).amin(0)

    def _match_in_windows(self, bands, indices, count):
        padded = [functional.pad(band, (0, self.layout.stride - band.shape[3])) for band in bands]
        table = torch.cat(padded, 2).flatten(1).T.contiguous()
        owners, units, values = indices
        distances = torch.cat(
            [
                table.index_select(0, unit_chunk.ravel())
                .view(*unit_chunk.shape, -1)
                .sub_(value_chunk[..., None])
                .square_()
                .sum(1)
                for unit_chunk, value_chunk in zip(units.split(64), values.split(64), strict=True)
            ]
        )
        best = torch.full((count, table.shape[1]), torch.inf)
        return best.scatter_reduce_(0, owners[:, None].expand_as(distances), distances, "amin").T
