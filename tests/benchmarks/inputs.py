"""Seeded synthetic inputs, cached in the temporary directory. No parameter was tuned on them."""

import getpass
import tempfile
from functools import wraps
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

import bilinear_studio as studio

CACHE_DIRECTORY = Path(tempfile.gettempdir(), f"bilinear-studio-benchmarks-{getpass.getuser()}")


def cache_on_disk(suffix=""):
    """Convert `write(path, *sizes)` into a function of `sizes` that returns the path of the cached file."""

    def decorate_writer(write):
        @wraps(write)
        def get_cached_path(*sizes):
            stem = "-".join(map(str, (write.__name__.removeprefix("create_"), *sizes)))
            path = CACHE_DIRECTORY / f"{stem}{suffix}"
            if not path.exists():
                CACHE_DIRECTORY.mkdir(exist_ok=True)
                with tempfile.TemporaryDirectory(dir=CACHE_DIRECTORY) as staging_directory:
                    write(staged_path := Path(staging_directory, path.name), *sizes)
                    staged_path.rename(path)
            return path

        return get_cached_path

    return decorate_writer


def generate_images(person_count, light_count, width, height):
    """Yield each cell and its image [H, W, 3]: the person's albedo times the light's shading."""
    rng = np.random.default_rng(8)

    def generate_fields(count, side, channel_count):
        weights = rng.normal(size=(count, 12)) / np.arange(1, 13)
        return 0.65 + 0.12 * np.tensordot(weights, rng.normal(size=(12, side, side, channel_count)), 1)

    albedos = generate_fields(person_count, 24, 3)
    shadings = generate_fields(light_count, 4, 1).repeat(6, 1).repeat(6, 2)
    noise = rng.integers(0, 8, (height, width + 64, 3), np.uint8)
    for person, light in np.ndindex(person_count, light_count):
        coarse = (255 * albedos[person] * shadings[light] + rng.normal(0, 3, (24, 24, 3))).clip(0, 240)
        enlarged = Image.fromarray(coarse.astype(np.uint8)).resize((width, height), Image.Resampling.BILINEAR)
        yield (person, light), enlarged + noise[:, rng.integers(64) :][:, :width]


@cache_on_disk()
def create_image_directory(path, person_count, light_count, width=80, height=96):
    """Every 23rd cell is missing."""
    for index, ((person, light), image) in enumerate(
        generate_images(person_count, light_count, width, height)
    ):
        if index % 23 != 22:
            (path / f"p{person}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(path / f"p{person}" / f"l{light}.jpg", quality=92)


@cache_on_disk(".png")
def create_query_image(path):
    _, image = next(generate_images(1, 1, 80, 96))
    Image.fromarray(image[::-1]).save(path)


@cache_on_disk(".npy")
def create_array(path, person_count, light_count, side):
    values = np.lib.format.open_memmap(path, "w+", np.float32, (person_count, light_count, side, side, 3))
    for cell, image in generate_images(person_count, light_count, side, side):
        values[cell] = image


@cache_on_disk(".npz")
def create_model(path, side):
    grid = studio.read_grid(create_image_directory(10, 6, side, side)).grid
    studio.save_model(path, studio.fit_symmetric(grid, (8, 5)))


@cache_on_disk(".csv")
def create_speaker_table(path, first_speaker, speaker_count):
    """Each speaker has 10 sounds, with 5 repetitions of 12 features."""
    common_rng = np.random.default_rng(8)
    speaker_rng = np.random.default_rng(first_speaker)
    sounds = common_rng.normal(size=(10, 4))
    basis = common_rng.normal(size=(4, 4, 12))
    styles = speaker_rng.normal([1, 0, 0, 0], 0.3, (speaker_count, 4))
    means = np.einsum("si,cj,ijk->sck", styles, sounds, basis)
    lines = [",".join(["speaker", "sound", *(f"f{number}" for number in range(1, 13))])]
    for speaker, sound, _ in np.ndindex(speaker_count, 10, 5):
        values = speaker_rng.normal(means[speaker, sound], 0.7).round(4)
        lines.append(",".join(map(str, [f"s{first_speaker + speaker}", f"v{sound}", *values])))
    path.write_text("\n".join(lines))


def create_slanted_glyphs(characters):
    """Return the demo font's glyphs, narrowed and slanted so that no training font matches them."""
    from bilinear_studio.glyphs.typeface import Glyph

    glyphs = studio.demo_typeface().glyphs
    transform = np.array([[0.9, 0], [0.08, 1]])
    return {
        c: Glyph(tuple(contour @ transform for contour in glyphs[c].contours), 0.9 * glyphs[c].advance)
        for c in characters
    }


@cache_on_disk(".otf")
def create_font(path, glyph_count):
    characters = "HOangeSsABCDEFGIJKLMNPQRTUVWXYZbcdfhijklmopqrtuvwxyz0123456789"
    studio.write_font(path, create_slanted_glyphs(characters[:glyph_count]), family="Bench")


@cache_on_disk(".png")
def create_drawing(path, side):
    ink = studio.rasterise(create_slanted_glyphs("g")["g"], side)
    Image.fromarray((255 * (1 - ink)).astype(np.uint8)).save(path)


def sample_ridged_sphere(count, noise):
    """Return points [count, 3] on a sphere with ridges, with Gaussian `noise` of that standard deviation."""
    rng = np.random.default_rng([count, round(1000 * noise)])
    points = rng.normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return rng.normal(points * (1 + 0.15 * np.sin(4 * points[:, :1]) * points[:, 1:2]), noise)


@cache_on_disk(".csv")
def create_point_table(path, count, noise):
    np.savetxt(path, sample_ridged_sphere(count, noise), "%.5f", ",", header="x,y,z", comments="")


@cache_on_disk(".mp4")
def create_video(path, height, frame_count=150):
    """The demo clip mirrored, resized and looped in both directions, with x264's long GOPs and B-frames."""
    from bilinear_studio.io.resources import get_resource_path
    from tests.clips import write_clip

    with studio.Video(get_resource_path("demos/cap13_edit2.mp4")) as demo:
        images = [Image.fromarray(frame[50:275, ::-1]) for _, frame in islice(demo.frames(), 150)]
    looped = islice(cycle(images + images[::-1]), frame_count)
    resized = (image.resize((height * 16 // 9, height), Image.Resampling.BILINEAR) for image in looped)
    write_clip(path, map(np.asarray, resized), options={"preset": "superfast"})


@cache_on_disk(".bstudio")
def create_project(path, person_count, light_count, frame_count):
    """A grid in Explore, and a tracked video in Lips."""
    from tests.benchmarks.window_driver import WindowDriver

    driver = WindowDriver()
    driver.open_path(create_image_directory(person_count, light_count))
    driver.open_path(create_video(360, frame_count))
    # A project stores relative paths, so it is saved in its final directory.
    saved_path = CACHE_DIRECTORY / "unfinished.bstudio"
    driver.run_step(lambda: driver.window.project.save_to(saved_path))
    saved_path.rename(path)
