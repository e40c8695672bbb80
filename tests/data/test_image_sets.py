import unicodedata

import pandas as pd
import pytest
from samples import make_grating, save_image

import glancelab as gl
from glancelab.data.tables.csv_output import write_table
from glancelab.data.tables.files import read_table

CLEAN = "image,label,object\nlevel/0.png,level,a\nlevel/1.png,level,b\nupright/0.png,NA,c\n"


def test_links_are_followed_and_other_files_are_noted(tmp_path):
    root = tmp_path / "set"
    accented = unicodedata.normalize("NFD", "Café noir")
    save_image(root / accented / "A.JPG", make_grating(0, 0))
    save_image(root / "10" / "deeper" / "b.PnG", make_grating(0, 1))
    save_image(tmp_path / "elsewhere" / "c.tiff", make_grating(0, 2))
    (root / "2").symlink_to(tmp_path / "elsewhere")
    (root / "10" / "loop").symlink_to(root)
    (root / "10" / "._b.png").write_text("resource fork")
    (root / "notes.txt").write_text("")
    (root / "empty").mkdir()
    with pytest.warns(gl.GlancelabWarning):
        images = gl.read_image_set(root)
    assert images.labels.tolist() == ["2", "10", "Café noir"]
    assert images.get_column("folder")[1] == "10/deeper"
    assert "Ignored 3 items" in images.notes[0]
    assert "empty" in images.notes[1]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Pilot, spring\n\n" + CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("image,label,object", "File Name,CATEGORY,Object"),
        CLEAN.replace("/", "\\"),
    ],
)
def test_table_dialects_give_the_same_image_set(image_directory, text):
    (image_directory / "set.csv").write_bytes(text.encode())
    images = gl.read_image_set(image_directory / "set.csv")
    assert images.labels.tolist() == ["level", "level", "NA"]
    assert images.get_column("object").tolist() == ["a", "b", "c"]
    assert images.images[2].source == image_directory / "upright" / "0.png"


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"a,b\n1,2\n", "no header row"),
        (b"image,label\n", "no rows"),
        (b"image,label\nlevel/0.png,\n", "line 2: no label"),
        (b"image,label\nlevel/0.png,a,b\n", "line 2: more cells"),
        (b"image,class,category\nlevel/0.png,a,b\n", "could each be the label"),
        (b"image,label\nlevel/0.png,Cat\nlevel/1.png,cat\n", "letter case"),
        (b'image,label\nlevel/0.png,"cat\nlevel/1.png,dog\n', "quot"),
        (b"image,label\nlevel/0.png,\x81\x00\xd8\x8d\x90\n\n", "not a text file"),
    ],
)
def test_ambiguous_tables_name_the_cause(image_directory, contents, cause):
    (image_directory / "set.csv").write_bytes(contents)
    with pytest.raises(gl.GlancelabError, match=cause):
        gl.read_image_set(image_directory / "set.csv")


def test_formulas_are_written_as_text_and_read_back(tmp_path):
    labels = ["=1+1", "@x", "-45", "+cmd", "plain"]
    write_table(tmp_path / "a.csv", pd.DataFrame({"label": labels}))
    assert (tmp_path / "a.csv").read_text().split() == [
        "label",
        "'=1+1",
        "'@x",
        "-45",
        "'+cmd",
        "plain",
    ]
    assert read_table(tmp_path / "a.csv", {"label": ()})["label"].tolist() == labels
