import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps
from samples import save_image

import glancelab as gl
from glancelab.data.annotations import has_boxes, read_annotations
from glancelab.data.annotations.validation import transform_bounds

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")

BOX = [10, 5, 20, 30]
YOLO_ROW = "0.25 0.5 0.25 0.75"


def write_image(path):
    return save_image(path, np.zeros((40, 80), np.uint8))


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_coco(directory, boxes, size=(80, 40), name="a.png"):
    document = {
        "images": [{"id": 1, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": box} for box in boxes],
    }
    return write_text(directory / "coco.json", json.dumps(document))


def write_labelme(directory, shapes, size=(80, 40)):
    document = {
        "shapes": [{"label": "cat"} | shape for shape in shapes],
        "imagePath": "..\\elsewhere\\a.png",
        "imageWidth": size[0],
        "imageHeight": size[1],
    }
    return write_text(directory / "a.json", json.dumps(document))


def write_format(directory, format_name, boxes, size=(80, 40)):
    """Write (x, y, width, height) boxes for the 80×40 image a.png, stating `size`."""
    write_image(directory / "a.png")
    corners = [(x, y, x + width, y + height) for x, y, width, height in boxes]
    if format_name == "coco":
        return write_coco(directory, boxes, size)
    if format_name == "labelme":
        shapes = [{"points": [[c, b], [a, d]], "shape_type": "rectangle"} for a, b, c, d in corners]
        return write_labelme(directory, shapes, size)
    if format_name == "table":
        rows = [f"a.png,{size[0]},{size[1]},cat,{a},{b},{c},{d}\n" for a, b, c, d in corners]
        header = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
        return write_text(directory / "a.csv", header + "".join(rows))
    if format_name == "voc":
        header = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        geometries = [
            f"<bndbox><xmin>{a + 1}</xmin><ymin>{b + 1}</ymin>"
            f"<xmax>{c}</xmax><ymax>{d}</ymax></bndbox>"
            for a, b, c, d in corners
        ]
    else:
        header = f"<imagesize><nrows>{size[1]}</nrows><ncols>{size[0]}</ncols></imagesize>"
        header += "<object><name>dog</name><deleted>1</deleted><polygon/></object>"
        geometries = [
            f"<polygon><pt><x>{a}</x><y>{b}</y></pt><pt><x>{c}</x><y>{d}</y></pt></polygon>"
            for a, b, c, d in corners
        ]
    objects = "".join(f"<object><name>cat</name>{geometry}</object>" for geometry in geometries)
    text = f"<annotation><filename>a.png</filename>{header}{objects}</annotation>"
    return write_text(directory / "a.xml", text)


def write_yolo(directory, config, layout="{kind}/{split}"):
    for split, class_index in (("train", 0), ("val", 1)):
        write_image(directory / layout.format(kind="images", split=split) / f"{split}.png")
        label_directory = directory / layout.format(kind="labels", split=split)
        write_text(label_directory / f"{split}.txt", f"{class_index} {YOLO_ROW}\n")
    return write_text(directory / "data.yaml", config)


def list_boxes(annotations):
    return [
        (label, bounds.round(6).tolist())
        for boxes in annotations.boxes
        for label, bounds in zip(boxes.labels, boxes.bounds, strict=True)
    ]


@pytest.mark.parametrize("format_name", ["coco", "labelme", "table", "voc", "labelme_xml"])
class TestPixelFormats:
    def test_degenerate_box_is_named_and_skipped(self, tmp_path, format_name):
        path = write_format(tmp_path, format_name, [BOX, [5, 5, 10, 0]])
        with pytest.warns(gl.GlancelabWarning, match=rf"1 degenerate box.*{path.name}, \w+ [23]"):
            assert list_boxes(read_annotations(path)) == [("cat", BOX)]

    def test_proportional_size_is_rescaled(self, tmp_path, format_name):
        path = write_format(tmp_path, format_name, [[20, 10, 40, 60]], (160, 80))
        with pytest.warns(gl.GlancelabWarning, match="states 160×80, but a.png is 80×40"):
            assert list_boxes(read_annotations(path)) == [("cat", BOX)]

    @pytest.mark.parametrize(
        ("size", "cause"), [((80, 80), "aspect ratios differ"), ((40, 20), "boxes exceed")]
    )
    def test_ambiguous_size_is_refused(self, tmp_path, format_name, size, cause):
        with pytest.raises(gl.GlancelabError, match=cause):
            read_annotations(write_format(tmp_path, format_name, [BOX], size))

    def test_zero_size_means_unknown(self, tmp_path, format_name):
        annotations = read_annotations(write_format(tmp_path, format_name, [BOX], (0, 0)))
        assert (list_boxes(annotations), annotations.notes) == ([("cat", BOX)], ())


def write_rotated_image(directory, orientation):
    pixels = np.zeros((40, 80), np.uint8)
    pixels[5:15, 50:70] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(directory / "a.png", exif=exif)
    with Image.open(directory / "a.png") as image:
        left, top, right, bottom = ImageOps.exif_transpose(image).getbbox()
    return [left, top, right - left, bottom - top]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_in_stored_coordinates_follow_the_exif_rotation(tmp_path, orientation):
    expected = write_rotated_image(tmp_path, orientation)
    annotations = read_annotations(write_coco(tmp_path, [[50, 5, 20, 10]]))
    assert list_boxes(annotations) == [("cat", expected)]
    inverse = np.linalg.inv(annotations.transforms[annotations.files[0]])
    restored = transform_bounds(annotations.boxes[0].bounds, inverse)
    assert restored[0] == pytest.approx([50, 5, 20, 10])


def test_upright_boxes_with_the_stored_size_are_used_unless_ambiguous(tmp_path):
    upright = write_rotated_image(tmp_path, 6)
    assert list_boxes(read_annotations(write_coco(tmp_path, [upright]))) == [("cat", upright)]
    with pytest.raises(gl.GlancelabError, match="EXIF"):
        read_annotations(write_coco(tmp_path, [BOX]))


def test_normalized_boxes_in_a_pixel_format_are_refused(tmp_path):
    with pytest.raises(gl.GlancelabError, match=r"under a pixel.*units"):
        read_annotations(write_format(tmp_path, "coco", [[0.1, 0.1, 0.5, 0.5]]))


def test_box_outside_the_image_needs_skip_bad(tmp_path):
    path = write_format(tmp_path, "coco", [BOX, [90, 5, 20, 30]])
    with pytest.raises(gl.GlancelabError, match=r"annotation 2.*skip_bad=True"):
        read_annotations(path)
    assert list_boxes(read_annotations(path, skip_bad=True)) == [("cat", BOX)]


def test_labelme_shapes_become_their_bounds(tmp_path):
    write_image(tmp_path / "a.png")
    shapes = [
        {"points": [[10, 5], [30, 20], [15, 35]]},
        {"points": [[50, 20], [53, 24]], "shape_type": "circle"},
        {"points": [[1, 1], [9, 9]], "shape_type": "line"},
        {"points": [[60, 0], [65, 5]], "shape_type": "rectangle", "group_id": 0},
        {"points": [[70, 10], [75, 15]], "shape_type": "rectangle", "group_id": 0},
    ]
    write_labelme(tmp_path, shapes)
    write_text(tmp_path / "settings.json", "{}")
    annotations = read_annotations(tmp_path)
    assert has_boxes(tmp_path)
    assert annotations.boxes[0].bounds.tolist() == [BOX, [45, 15, 10, 10], [60, 0, 15, 15]]
    assert "shape 3 (line)" in annotations.notes[0]


def test_training_excludes_held_out_directories_of_per_image_files(tmp_path):
    for split in ("train", "test"):
        write_format(tmp_path / split, "voc", [BOX])
    assert len(read_annotations(tmp_path).files) == 2
    (file,) = read_annotations(tmp_path, for_training=True).files
    assert file.parent.name == "train"


@pytest.mark.parametrize("source", ["data.yaml", ".", "images/train", "labels"])
@pytest.mark.parametrize("names", ["[cat, no]", "{1: no, 0: cat}"])
def test_yolo_training_uses_only_the_train_split(tmp_path, source, names):
    write_yolo(tmp_path, f"train: images/train\nval: images/val\ntest:\nnames: {names}\n")
    assert has_boxes(tmp_path / source)
    assert list_boxes(read_annotations(tmp_path / source, for_training=True)) == [("cat", BOX)]
    assert list_boxes(read_annotations(tmp_path)) == [("cat", BOX), ("no", BOX)]


@pytest.mark.parametrize(
    "splits",
    [
        "train: ../train/images\nval: ../val/images",
        "path: /content/pets\ntrain: [train/images]\nval: val/images",
        "train: C:\\pets\\train\\images\nval: C:\\pets\\val\\images",
        "train: /home/user/pets/train\nval: /home/user/pets/val",
        "train: train.txt\nval: val/images",
    ],
)
def test_yolo_paths_of_a_moved_data_set_are_found(tmp_path, splits):
    path = write_yolo(tmp_path / "pets", f"{splits}\nnames: [cat, dog]", "{split}/{kind}")
    write_text(tmp_path / "pets" / "train.txt", "./train/images/train.png\n")
    assert list_boxes(read_annotations(path, for_training=True)) == [("cat", BOX)]


def test_yolo_without_a_config_reads_classes_txt_and_polygons(tmp_path):
    write_yolo(tmp_path, "").unlink()
    write_text(tmp_path / "classes.txt", "traffic light\ndog\n")
    write_text(tmp_path / "labels/train/train.txt", "0 0.125 0.125 0.375 0.5 0.2 0.875\r\n\r\n")
    write_image(tmp_path / "images/train/empty.png")
    annotations = read_annotations(tmp_path, for_training=True)
    assert list_boxes(annotations) == [("traffic light", BOX)]
    assert [file.name for file in annotations.files] == ["empty.png", "train.png"]


def test_yolo_split_without_labels_is_not_truth(tmp_path):
    path = write_yolo(tmp_path, "train: images/train\nval: images/val\nnames: [cat]")
    shutil.rmtree(tmp_path / "labels/val")
    assert [file.name for file in read_annotations(path).files] == ["train.png"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"2 {YOLO_ROW}", "class index 2 has no name"),
        ("0 20 20 20 30", "not between 0 and 1"),
        (f"0 {YOLO_ROW} 0.9", "6 values"),
    ],
)
def test_yolo_fault_names_its_line(tmp_path, row, cause):
    path = write_yolo(tmp_path, "train: images/train\nnames: [cat, dog]")
    write_text(tmp_path / "labels/train/train.txt", f"0 {YOLO_ROW}\n{row}\n")
    with pytest.raises(gl.GlancelabError, match=f"train.txt, line 2.*{cause}"):
        read_annotations(path)


def test_yolo_splits_are_neither_classes_nor_training_data(tmp_path):
    write_yolo(tmp_path, "train: images/train\nval: images/val\nnames: [cat, dog]")
    with pytest.raises(gl.GlancelabError, match="model='detector'"):
        gl.learn(tmp_path / "images")
    with pytest.raises(gl.GlancelabError, match="only validation or test images"):
        gl.learn(tmp_path / "images/val", model="detector")


def test_the_yolo_images_directory_gives_every_split_with_a_warning(tmp_path):
    write_yolo(tmp_path, "train: images/train\nval: images/val\nnames: [cat, dog]\n")
    with pytest.warns(gl.GlancelabWarning, match="includes 1 validation or test image"):
        annotations = read_annotations(tmp_path / "images", for_training=True)
    assert list_boxes(annotations) == [("cat", BOX), ("dog", BOX)]
