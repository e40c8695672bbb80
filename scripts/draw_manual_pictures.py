"""Draw the manual's pictures of images and models.

    python -m scripts.draw_manual_pictures [NAME...]

Without a name, all are drawn. The inputs are generated stimuli, simulated data and those of
scikit-image's samples that are in the public domain. `zero-shot` needs the extra `deep`.
"""

import argparse
import io
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image, ImageDraw
from skimage import data

import glancelab as gl
from glancelab import plots
from glancelab.data.image_records import open_images
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.plots.pixels import colour_parts
from glancelab.studies.built_in_images import write_demo_images

PICTURE_DIRECTORY = Path(__file__).resolve().parents[1] / "docs" / "pictures"
MAX_FILE_BYTES = 100_000
MAX_WIDTH_PIXELS = 1300
MAX_DPI = 130


def save_picture(figure: Figure, name: str) -> Path:
    """Write `figure` as WebP, at the highest quality that stays under `MAX_FILE_BYTES`."""
    buffer = io.BytesIO()
    dpi = min(MAX_DPI, MAX_WIDTH_PIXELS / figure.get_figwidth())
    figure.savefig(buffer, format="png", dpi=dpi, bbox_inches="tight")
    image = Image.open(buffer).convert("RGB")
    path = PICTURE_DIRECTORY / f"{name}.webp"
    for quality in range(85, 20, -10):
        image.save(path, quality=quality)
        if path.stat().st_size < MAX_FILE_BYTES:
            return path
    raise ValueError(f"{path} exceeds {MAX_FILE_BYTES} bytes at quality {quality}.")


def make_panels(column_count, width, height, row_count=1):
    figure = Figure((width, height), layout="constrained")
    return list(figure.subplots(row_count, column_count, squeeze=False).flat)


def sample_rows(generator, count):
    return {
        label: [generator.draw_stimulus(label, index, 0).pixels for index in range(count)]
        for label in generator.labels
    }


def plot_evidence(model, image):
    explanation = model.explain_prediction(image)
    panel_count = len(explanation.panels)
    panels = make_panels(panel_count, min(3.8 * panel_count, 11), 3.8)
    return plots.plot_explanation(explanation, ax=panels)[0].figure


def draw_duplicates():
    original = Image.fromarray(data.chelsea())
    compressed = io.BytesIO()
    original.save(compressed, "JPEG", quality=30)
    versions = {
        "Halved": original.reduce(2),
        "JPEG, quality 30": Image.open(compressed),
        "Grey": original.convert("L"),
        "Cropped": original.crop((90, 60, 390, 260)),
        "Mirrored": original.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    }
    images = [np.asarray(image) for image in (original, *versions.values())]
    groups = group_duplicates(open_images(images))
    panels = make_panels(3, 7, 4, row_count=2)
    plots.plot_images([("Original", image) for image in images], ax=panels)
    for panel, name, group in zip(panels[1:], versions, groups[1:], strict=True):
        verdict = "a duplicate" if group == groups[0] else "not detected"
        panel.set_title(f"{name}: {verdict}", fontsize="small")
    return panels[0].figure


def draw_dots():
    rows = sample_rows(gl.stimulus_kind("dots", disc=True, angles=(86, 174)), 6)
    return plots.plot_contact_sheet(rows, inches=1)[0].figure


def draw_embryos():
    rows = sample_rows(gl.stimulus_kind("embryos", pose=30), 6)
    return plots.plot_contact_sheet(rows, inches=1)[0].figure


def draw_silhouettes_and_curbs():
    (silhouettes,) = sample_rows(gl.stimulus_kind("silhouettes"), 6).values()
    curbs = sample_rows(gl.stimulus_kind("curbs"), 6)
    rows = {"silhouettes": silhouettes} | {f"curbs: {label}": row for label, row in curbs.items()}
    return plots.plot_contact_sheet(rows, inches=1)[0].figure


def draw_degradations():
    Path("photos/cat").mkdir(parents=True)
    Image.fromarray(data.chelsea()).save("photos/cat/1.png")
    steps = [
        {},
        {"low_pass": 8},
        {"high_pass": 24},
        {"phase_coherence": 0.5},
        {"contrast": 0.2},
        {"noise": 0.1},
        {"negative": True},
        {"upside_down": True},
    ]
    images = []
    for step in steps:
        generator = gl.stimulus_kind("degraded", images="photos", **step)
        title = "".join(f"{key}={str(value).lower()}" for key, value in step.items())
        images.append((title or "intact", generator.draw_stimulus("cat", 0, 0).pixels))
    return plots.plot_images(images, ax=make_panels(4, 7, 4, row_count=2))[0].figure


def draw_scene_evidence():
    textures = {"brick": data.brick(), "grass": data.grass()}
    tiles = [
        texture[:128, left : left + 128] for texture in textures.values() for left in (0, 128, 256)
    ]
    model = gl.make_model("fisher", components=16, patches=500, random_state=0)
    model.fit(tiles, ["brick"] * 3 + ["grass"] * 3)
    mixed = np.hstack([textures["brick"][-128:, :64], textures["grass"][-128:, :64]])
    panels = make_panels(2, 7, 4)
    plots.plot_images([("Test image", mixed)], ax=panels[:1])
    panels[0].set_title("Test image")
    plots.plot_explanation(model.explain_prediction(mixed), ax=panels[1:])
    return panels[0].figure


def draw_samplers():
    image = gl.read_image(data.camera()[::2, ::2])
    samplers = ("grid", "random", "dog", "harris", "saliency", "segments")
    panels = make_panels(3, 7, 5, row_count=2)
    plots.plot_images([(sampler, image) for sampler in samplers], ax=panels)
    for panel, sampler in zip(panels, samplers, strict=True):
        for x, y, size in gl.features.sample_regions(image, sampler, count=36):
            corner = (x - size / 2, y - size / 2)
            panel.add_artist(Rectangle(corner, size, size, fill=False, color="orange"))
    return panels[0].figure


def draw_embryo_evidence(name, example_count, **parameters):
    embryos = gl.stimulus_kind("embryos", pose=10)
    training = embryos.image_set(example_count)
    model = gl.make_model(name, random_state=0, **parameters).fit(training.images, training.labels)
    return plot_evidence(model, embryos.draw_stimulus("B", 20, 0).pixels)


def draw_hmax():
    return draw_embryo_evidence("hmax", 5, prototypes=200)


def draw_fragments():
    return draw_embryo_evidence("fragments", 10, count=5, candidates=150, sizes=(12, 16))


def draw_constellation():
    return draw_embryo_evidence("constellation", 1, preset="strong")


def draw_configural():
    training = gl.stimulus_kind("dots", disc=True).image_set(10)
    model = gl.make_model("configural", random_state=0).fit(training.images, training.labels)
    rotated = gl.stimulus_kind("dots", disc=True, angles=(86, 174), wander=0, size=280)
    panels = make_panels(4, 8, 2.4)
    for panel, label in zip(panels, rotated.labels, strict=True):
        explanation = model.explain_prediction(rotated.draw_stimulus(label, 20, 0).pixels)
        plots.plot_explanation(explanation, ax=[panel])
        panel.set(xlim=(80, 200), ylim=(200, 80))
        panel.set_title(f"True: {label}\nPredicted: {explanation.label}", fontsize="medium")
    return panels[0].figure


def draw_zero_shot():
    images = [data.chelsea(), data.coffee(), data.rocket()]
    classes = ["cat", "dog", "cup of coffee", "teapot", "rocket", "lighthouse"]
    labels = gl.make_model("google/siglip-base-patch16-224", classes=classes).predict(images)
    titled_images = list(zip(labels, images, strict=True))
    return plots.plot_images(titled_images, ax=make_panels(3, 7, 1.9))[0].figure


def draw_learning_curves():
    images = write_demo_images(Path("images"))
    settings = {"words.words": 100, "words.patches": 300}
    evaluation = gl.evaluate(images, "words,spectrum", train=[1, 4, 12], settings=settings)
    return plots.plot_learning_curves(evaluation.results).figure


def draw_sweep():
    images = write_demo_images(Path("images"))
    grid = {"words": [4, 16, 64]}
    evaluation = gl.evaluate(images, "words", train=6, grid=grid, settings={"patches": 100})
    return plots.plot_validation_curve(evaluation.sweeps[0], "words").figure


def draw_parts():
    methods = ("learned", "convexity", "minima", "limbs", "necks", "short-cuts")
    images = [
        (method, colour_parts(gl.shape.segment_parts(data.horse(), method))) for method in methods
    ]
    return plots.plot_images(images, ax=make_panels(3, 7, 4.2, row_count=2))[0].figure


def draw_fixations():
    return next(iter(gl.fixations(data.horse(), count=6).figures.values()))


def draw_gaze():
    rng = np.random.default_rng(0)
    targets = np.repeat([(0, 0), (5, 1), (3, -4), (-4, -2)], 150, axis=0)
    samples = pd.DataFrame(targets + rng.normal(0, 0.02, (600, 2)), columns=["x_deg", "y_deg"])
    samples["time_ms"] = 2 * np.arange(600)
    samples.to_csv("samples.csv", index=False)
    (figure,) = gl.gaze("samples.csv").figures.values()
    return figure


def draw_landmarks():
    rng = np.random.default_rng(0)
    rows = []
    for specimen in range(40):
        group, roof_height = ("low", 1.4) if specimen < 20 else ("high", 1.7)
        house = np.array([(0, 0), (1, 0), (1, 1), (0.5, roof_height), (0, 1)])
        for landmark, (x, y) in enumerate(house + rng.normal(0, 0.03, (5, 2))):
            rows.append((specimen, group, landmark, x, y))
    table = pd.DataFrame(rows, columns=["specimen", "roof", "landmark", "x", "y"])
    table.to_csv("houses.csv", index=False)
    (figure,) = gl.shapes("houses.csv", by="roof").figures.values()
    return figure


def draw_detections():
    embryos = gl.stimulus_kind("embryos", pixels=48, pose=10)
    background = gl.stimulus_kind("curbs").image_set(5)
    model = gl.learn(embryos.image_set(15), model="detector", background=background)
    scene = np.zeros((120, 260), np.uint8)
    for label, left, top in [("C", 15, 20), ("A", 105, 55), ("B", 195, 30)]:
        scene[top : top + 48, left : left + 48] = embryos.draw_stimulus(label, 20, 0).pixels
    Image.fromarray(scene).save("scene.png")
    detections = gl.detect(model, "scene.png")
    return plots.plot_boxes(detections.images[0], detections.boxes[0]).figure


def draw_search():
    Path("photos").mkdir()
    for name in ("astronaut", "camera", "chelsea", "coffee"):
        Image.fromarray(getattr(data, name)()).save(f"photos/{name}.png")
    Image.fromarray(data.astronaut()).rotate(20).crop((120, 60, 400, 340)).save("query.png")
    gl.index("photos", "photos.index")
    result = gl.search("photos.index", "query.png", top=3)
    return plots.plot_matches(result.queries[0])[0].figure


def render_letter(letter, shear=0.0):
    image = Image.new("L", (120, 120), "white")
    ImageDraw.Draw(image).text((30, 5), letter, font_size=90)
    matrix = (1, shear, -60 * shear, 0, 1, 0)
    return image.transform(image.size, Image.Transform.AFFINE, matrix, fillcolor="white")


def draw_deformable():
    letters = ["B", "K", "R"]
    model = gl.make_model("deformable", shapes="drawings")
    model.fit([render_letter(letter) for letter in letters], letters)
    return plot_evidence(model, render_letter("R", shear=0.4))


def draw_parse():
    image = Image.fromarray(data.astronaut())
    ImageDraw.Draw(image).text((20, 440), "Space Shuttle", fill="white", font_size=44)
    (figure,) = gl.parse(image).figures.values()
    return figure


PICTURES = {
    "duplicates": draw_duplicates,
    "dots": draw_dots,
    "embryos": draw_embryos,
    "silhouettes-and-curbs": draw_silhouettes_and_curbs,
    "degradations": draw_degradations,
    "scene-evidence": draw_scene_evidence,
    "samplers": draw_samplers,
    "hmax": draw_hmax,
    "configural": draw_configural,
    "fragments": draw_fragments,
    "constellation": draw_constellation,
    "deformable": draw_deformable,
    "detections": draw_detections,
    "search": draw_search,
    "parse": draw_parse,
    "learning-curves": draw_learning_curves,
    "sweep": draw_sweep,
    "parts": draw_parts,
    "fixations": draw_fixations,
    "gaze": draw_gaze,
    "landmarks": draw_landmarks,
    "zero-shot": draw_zero_shot,
}


def write_picture(name: str) -> Path:
    """Draw one of `PICTURES` in a temporary working directory, which receives its input files."""
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        return save_picture(PICTURES[name](), name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(PICTURES))
    for name in parser.parse_args().names or PICTURES:
        print(write_picture(name))


if __name__ == "__main__":
    main()
