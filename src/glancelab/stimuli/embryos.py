"""Classes of digital embryos from a family tree, rendered in software."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from glancelab.compute.kernels import compile_kernel
from glancelab.compute.seeds import make_rng
from glancelab.data.images import as_bytes
from glancelab.stimuli.base import Stimulus, StimulusKind
from glancelab.stimuli.growth import Mesh, grow_mesh, smooth_mesh
from glancelab.validation.parameters import Fraction

_MUTATION_COUNT = 4
_BUMP_HEIGHT = 0.07
_DISTRACTOR_COUNT = 30
_LIGHT_DIRECTION = np.array([-0.48, 0.6, 0.64])
Degrees = Annotated[float, Field(ge=0, le=180)]
PositiveFraction = Annotated[float, Field(gt=0, le=1)]


@compile_kernel
def _rasterize_faces(
    points: np.ndarray, faces: np.ndarray, shades: np.ndarray, depth: np.ndarray, image: np.ndarray
) -> None:
    """Draw with Gouraud shading and z-buffer `depth`. `points` are (x, y, z); high z is near."""
    for a, b, c in faces:
        x0, y0 = points[a, 0], points[a, 1]
        ux, uy = points[b, 0] - x0, points[b, 1] - y0
        vx, vy = points[c, 0] - x0, points[c, 1] - y0
        area = ux * vy - uy * vx
        if area > -1e-12:  # Back-face culling.
            continue
        left, right = x0 + min(0, ux, vx), x0 + max(0, ux, vx)
        top, bottom = y0 + min(0, uy, vy), y0 + max(0, uy, vy)
        for y in range(max(int(np.ceil(top)), 0), min(int(bottom) + 1, image.shape[0])):
            for x in range(max(int(np.ceil(left)), 0), min(int(right) + 1, image.shape[1])):
                # Barycentric coordinates.
                u = ((x - x0) * vy - (y - y0) * vx) / area
                v = (ux * (y - y0) - uy * (x - x0)) / area
                if min(u, v, 1 - u - v) >= -1e-9:
                    z = (1 - u - v) * points[a, 2] + u * points[b, 2] + v * points[c, 2]
                    if z > depth[y, x]:
                        depth[y, x] = z
                        image[y, x] = (1 - u - v) * shades[a] + u * shades[b] + v * shades[c]


def _sample_rotation(degrees: float, rng: np.random.Generator) -> np.ndarray:
    """Return the matrix of a rotation by `degrees` about a random axis."""
    axis = rng.normal(size=3)
    return cv2.Rodrigues(axis / np.linalg.norm(axis) * np.radians(degrees))[0]


@dataclass(frozen=True, kw_only=True)
class Embryos(StimulusKind):
    """Digital embryos (after Brady and Kersten 2003), in classes A, B, C and so on.

    Parameters
    ----------
    classes : int, default 3
        The number of classes, at most 26.
    related : bool, default True
        Whether the classes branch from one ancestor. If False, each grows independently.
    difficulty : float, default 0.25
        The variation within a class, relative to that of one branch of the tree.
    cycles : int, default 40
        The ancestor's growth cycles, at most 500.
    pixels : int, default 128
        The side of the image, in pixels.
    size : float or (float, float), default 0.85
        The embryo's diameter as a fraction of the side, or a range.
    pose : float, default 0
        The maximum rotation of the embryo, in degrees.
    light : float, default 0
        The maximum rotation of the light's direction, in degrees.
    texture : {"none", "mottled", "striped"}, default "none"
        The surface pattern.
    background : float or "camouflage", default 0.0
        A grey level from 0 to 1, or a clutter of other embryos.
    mesh : {"obj", "stl"}, optional
        Also export each embryo's mesh in this format.
    """

    name: ClassVar[str] = "embryos"

    classes: Annotated[int, Field(ge=1, le=26)] = 3
    related: bool = True
    difficulty: Annotated[float, Field(ge=0, le=3)] = 0.25
    cycles: Annotated[int, Field(ge=1, le=500)] = 40
    pixels: Annotated[int, Field(ge=16, le=2048)] = 128
    size: PositiveFraction | tuple[PositiveFraction, PositiveFraction] = 0.85
    pose: Degrees = 0
    light: Degrees = 0
    texture: Literal["none", "mottled", "striped"] = "none"
    background: Fraction | Literal["camouflage"] = 0.0
    mesh: Literal["obj", "stl"] | None = None
    _founders: dict[tuple[str, int], Mesh] = field(default_factory=dict, init=False, repr=False)

    @property
    def labels(self) -> list[str]:
        """One capital letter per class."""
        return [chr(ord("A") + index) for index in range(self.classes)]

    def get_lineage(self, label: str) -> str:
        """Return the binary path from the ancestor: A is 00, its sibling B is 01, and C is 10."""
        return format(self.labels.index(label), f"0{(self.classes - 1).bit_length()}b")

    def get_founder(self, lineage: str, seed: int) -> Mesh:
        """Return the cached mesh at a node of the tree. A non-binary `lineage` is unrelated."""
        key = (lineage, seed)
        if key not in self._founders:
            rng = make_rng(seed, "founder", lineage)
            if lineage.isdigit() and self.related:
                parent = self.get_founder(lineage[:-1], seed)
                mesh = parent.apply_mutations(_MUTATION_COUNT, _BUMP_HEIGHT, rng)
            else:
                mesh = smooth_mesh(grow_mesh(self.cycles, rng))
            self._founders[key] = mesh.normalize_extent()
        return self._founders[key]

    def make_individual(self, label: str, index: int, seed: int = 0) -> Mesh:
        """Return the mesh of member `index` of class `label`."""
        rng = make_rng(seed, "individual", label, index)
        founder = self.get_founder(self.get_lineage(label), seed)
        return founder.apply_mutations(_MUTATION_COUNT, self.difficulty * _BUMP_HEIGHT, rng)

    def _shade_vertices(
        self, mesh: Mesh, light_direction: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        shades = 0.15 + 0.85 * np.maximum(mesh.normals @ light_direction, 0)
        if self.texture != "none":
            wave_count = 12 if self.texture == "mottled" else 1
            directions = rng.normal(size=(3, wave_count))
            wave_vectors = 18 * directions / np.linalg.norm(directions, axis=0)
            waves = np.sin(mesh.vertices @ wave_vectors + rng.uniform(0, 7, wave_count))
            shades *= 0.7 + 0.3 * np.tanh(2 * waves.sum(axis=1) / wave_count**0.5)
        return shades

    def _export_files(self, mesh: Mesh) -> dict[str, bytes]:
        if not self.mesh:
            return {}
        exported = mesh.to_trimesh().export(file_type=self.mesh)
        return {f".{self.mesh}": exported.encode() if isinstance(exported, str) else exported}

    def draw_stimulus(self, label: str, index: int, seed: int = 0) -> Stimulus:
        """Render member `index` of class `label`."""
        rng = make_rng(seed, "view", label, index)
        pose_degrees = rng.uniform(0, self.pose)
        light_degrees = rng.uniform(0, self.light)
        size = rng.uniform(*np.sort(np.resize(self.size, 2)))
        pose = _sample_rotation(pose_degrees, rng)
        light_direction = _sample_rotation(light_degrees, rng) @ _LIGHT_DIRECTION
        is_camouflaged = self.background == "camouflage"
        background = 0.2 if is_camouflaged else self.background
        # Supersampled by 2, for anti-aliasing.
        image = np.full((2 * self.pixels,) * 2, background, np.float32)

        def render_mesh(mesh: Mesh, rotation: np.ndarray, centre: np.ndarray) -> None:
            shades = self._shade_vertices(mesh, rotation.T @ light_direction, rng)
            points = mesh.vertices @ rotation.T * (size / 2, -size / 2, 1) + (*centre, 0)
            depth = np.full(image.shape, -np.inf, np.float32)
            _rasterize_faces(points * len(image), mesh.faces, shades, depth, image)

        if is_camouflaged:
            for distractor_index in range(_DISTRACTOR_COUNT):
                # The lineage is part of the seed.
                distractor = self.get_founder(f"stranger {distractor_index % 4}", seed)
                rotation = _sample_rotation(rng.uniform(0, 180), rng)
                render_mesh(distractor, rotation, rng.uniform(-0.1, 1.1, 2))
        target = self.make_individual(label, index, seed)
        render_mesh(target, pose, np.array([0.5, 0.5]))
        pixels = as_bytes(cv2.resize(image, (self.pixels,) * 2, interpolation=cv2.INTER_AREA))
        values = {
            "lineage": "root/" + "/".join(self.get_lineage(label)),
            "pose": pose_degrees,
            "light": light_degrees,
            "size": size,
        }
        return Stimulus(label, pixels, values, self._export_files(target))
