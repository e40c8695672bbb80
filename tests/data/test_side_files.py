import warnings

import pytest
from samples import make_grating, save_image

import glancelab as gl
from glancelab.data.directories import gather_images
from glancelab.shape.mask_files import list_mask_sources


@pytest.fixture(scope="module")
def stimulus_directory(tmp_path_factory):
    directory = gl.make_stimuli(
        "dots", tmp_path_factory.mktemp("stimuli") / "dots", count=1
    ).directory
    # The generator `embryos` writes a mesh beside each image.
    next(directory.glob("*/*.png")).with_suffix(".obj").touch()
    return directory


@pytest.mark.parametrize("read", [gl.read_image_set, gather_images, list_mask_sources])
def test_the_side_files_of_stimuli_are_neither_images_nor_warned_of(stimulus_directory, read):
    with warnings.catch_warnings(action="error"):
        assert len(read(stimulus_directory)) == 4


def test_a_users_files_of_the_same_names_are_not_side_files(tmp_path):
    save_image(tmp_path / "contact-sheet.png", make_grating(0, 0))
    (tmp_path / "settings.json").write_text('{"camera": 1}')
    with pytest.warns(gl.GlancelabWarning, match="settings.json"):
        assert len(gather_images(tmp_path)) == 1
