"""Growth and mutation of digital embryos (after Brady and Kersten 2003).

The algorithm is our own: a hormone diffuses from a few source cells and makes edges split, while
spring forces move the cells.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
lazy import trimesh
lazy from trimesh.creation import icosahedron
lazy from trimesh.remesh import subdivide_loop

from glancelab.compute.kernels import compile_kernel

_SPLITS_PER_CYCLE = 8
_BUDDING_CYCLE = 6
_RELAXATION_STEPS = 10
_BUMPS_PER_MUTATION = 10
_BUMP_WIDTH = 0.2
# A cell is a row (x, y, z, hormone concentration).
_HORMONE = 3


@compile_kernel
def _compute_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return unit vertex normals, weighted by face area."""
    normals = np.zeros(vertices.shape)
    for a, b, c in faces:
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            area = (vertices[b, j] - vertices[a, j]) * (vertices[c, k] - vertices[a, k])
            area -= (vertices[b, k] - vertices[a, k]) * (vertices[c, j] - vertices[a, j])
            normals[a, i] += area
            normals[b, i] += area
            normals[c, i] += area
    return normals / np.sqrt(np.sum(normals**2, axis=1) + 1e-30).reshape(-1, 1)


@dataclass(frozen=True, eq=False)
class Mesh:
    """A closed triangle mesh: `vertices` (n, 3) and `faces` (m, 3) of vertex indices."""

    vertices: np.ndarray
    faces: np.ndarray

    @cached_property
    def normals(self) -> np.ndarray:
        """Unit vertex normals, shape (n, 3)."""
        return _compute_normals(self.vertices, self.faces)

    def normalize_extent(self) -> Mesh:
        """Centre the bounding box and scale to radius 1, so that neither is a cue to the class."""
        centred = self.vertices - (self.vertices.min(axis=0) + self.vertices.max(axis=0)) / 2
        return replace(self, vertices=centred / np.linalg.norm(centred, axis=1).max())

    def to_trimesh(self) -> trimesh.Trimesh:
        """Return the mesh as a `trimesh.Trimesh`."""
        return trimesh.Trimesh(self.vertices, self.faces, process=False)

    def apply_mutations(self, count: int, height: float, rng: np.random.Generator) -> Mesh:
        """Add ten Gaussian bumps per mutation, with heights of standard deviation `height`."""
        points = self.vertices
        centres = rng.integers(len(points), size=count * _BUMPS_PER_MUTATION)
        displacements = self.normals[centres] * rng.normal(0, height, (len(centres), 1))
        squares = np.sum(points**2, axis=1)
        squared_distances = squares[:, None] + squares[centres] - 2 * points @ points[centres].T
        weights = np.exp(squared_distances / (-2 * _BUMP_WIDTH**2))
        # A bump moves all vertices in one direction, so a thin limb bends and never intersects.
        return replace(self, vertices=points + weights @ displacements)


@compile_kernel
def _relax_vertices(vertices: np.ndarray, faces: np.ndarray) -> None:
    """Apply springs of length 1, repulsion within that distance, pressure and smoothing."""
    for _ in range(_RELAXATION_STEPS):
        forces = np.zeros(vertices.shape)
        neighbour_counts = np.zeros((len(vertices), 1))
        for face in faces:
            for side in range(3):
                a, b = face[side], face[side - 1]
                dx = vertices[b, 0] - vertices[a, 0]
                dy = vertices[b, 1] - vertices[a, 1]
                dz = vertices[b, 2] - vertices[a, 2]
                tension = 0.5 * (1 - 1 / np.sqrt(dx * dx + dy * dy + dz * dz + 1e-12)) + 0.1
                for axis, delta in enumerate((dx, dy, dz)):
                    forces[a, axis] += tension * delta
                neighbour_counts[a] += 1
        displacements = forces / neighbour_counts + 0.05 * _compute_normals(vertices, faces)
        order = np.argsort(vertices[:, 0])
        for rank, a in enumerate(order):
            for b in order[rank + 1 :]:
                dx = vertices[b, 0] - vertices[a, 0]
                dy = vertices[b, 1] - vertices[a, 1]
                dz = vertices[b, 2] - vertices[a, 2]
                if dx >= 1:
                    break
                squared_distance = dx * dx + dy * dy + dz * dz + 1e-12
                if squared_distance < 1:
                    for axis, delta in enumerate((dx, dy, dz)):
                        displacements[a, axis] -= 0.1 * (squared_distance**-0.5 - 1) * delta
                        displacements[b, axis] += 0.1 * (squared_distance**-0.5 - 1) * delta
        vertices += displacements


def _split_edges(
    cells: np.ndarray, faces: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Split the longest edges with most hormone, at most one per triangle. Return cells, faces."""
    half_edges = faces[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2)
    edges = np.lexsort(np.sort(half_edges, axis=1).T).reshape(-1, 2)
    endpoints = cells[half_edges[edges[:, 0]]]
    squared_lengths = np.sum(np.diff(endpoints[..., :3], axis=1)[:, 0] ** 2, axis=1)
    priorities = (endpoints[..., _HORMONE].mean(axis=1) + 1e-6) * squared_lengths
    faces = faces.copy()
    split_faces: set[int] = set()
    new_cells: list[np.ndarray] = []
    new_faces = []
    for edge in np.argsort(-priorities * rng.uniform(0.5, 1, len(priorities)), kind="stable"):
        if split_faces.isdisjoint(edges[edge] // 3):
            midpoint_index = len(cells) + len(new_cells)
            for face, side in zip(*np.divmod(edges[edge], 3), strict=True):
                new_faces.append(faces[face].copy())
                faces[face, side] = new_faces[-1][(side + 1) % 3] = midpoint_index
                split_faces.add(face)
            new_cells.append(endpoints[edge].mean(axis=0))
        if len(new_cells) == _SPLITS_PER_CYCLE:
            break
    return np.vstack([cells, new_cells]), np.vstack([faces, new_faces])


def _spread_sources(cells: np.ndarray, sources: np.ndarray, rng: np.random.Generator) -> None:
    """Move each source far from the earlier ones, since adjacent sources would grow one limb."""
    for index in range(1, len(sources)):
        offsets = cells[:, None, :3] - cells[sources[:index], :3]
        distances = np.linalg.norm(offsets, axis=2).min(axis=1)
        sources[index] = np.argmax(distances * rng.uniform(0.7, 1, len(distances)))


def _diffuse_hormone(cells: np.ndarray, faces: np.ndarray) -> None:
    origins = faces.ravel()
    neighbours = np.roll(faces, 1, axis=1).ravel()
    for _ in range(2):
        neighbour_means = np.bincount(origins, cells[neighbours, _HORMONE]) / np.bincount(origins)
        cells[:, _HORMONE] = (cells[:, _HORMONE] + neighbour_means) / 2
    cells[:, _HORMONE] *= 0.7


def grow_mesh(cycles: int, rng: np.random.Generator) -> Mesh:
    """Grow a closed mesh of radius 1 from an icosahedron, by about eight vertices per cycle."""
    initial = icosahedron()
    cells = np.column_stack([initial.vertices / initial.edges_unique_length[0], np.zeros(12)])
    faces = np.array(initial.faces)
    sources = rng.choice(12, rng.integers(4, 7), replace=False)
    strengths = rng.uniform(0.7, 1.3, len(sources))
    for cycle in range(cycles):
        if cycle == _BUDDING_CYCLE:
            _spread_sources(cells, sources, rng)
            cells[:, _HORMONE] = 0
        # Sources dominate in sequence; otherwise the strongest would get every split.
        dominant = (cycle - _BUDDING_CYCLE) * len(sources) // max(cycles - _BUDDING_CYCLE, 1)
        activity = np.where(np.arange(len(sources)) == dominant, 1, 0.15)
        cells[sources, _HORMONE] += strengths * activity
        _diffuse_hormone(cells, faces)
        cells, faces = _split_edges(cells, faces, rng)
        vertices = cells[:, :3].copy()
        _relax_vertices(vertices, faces)
        cells[:, :3] = vertices
    return Mesh(cells[:, :3], faces).normalize_extent()


def smooth_mesh(mesh: Mesh) -> Mesh:
    """Apply one round of Loop subdivision, and rotate the mesh onto its principal axes."""
    vertices, faces = subdivide_loop(mesh.vertices, mesh.faces, 1)
    axes = np.linalg.svd(vertices - vertices.mean(axis=0), full_matrices=False)[2]
    axes *= np.sign(np.sum((vertices @ axes.T) ** 3, axis=0))[:, None]
    axes[2] *= np.linalg.det(axes)
    return Mesh(vertices @ axes.T, np.ascontiguousarray(faces, np.int64))
