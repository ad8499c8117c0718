import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.images import read_image_header, read_picture, write_picture

RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)


@pytest.mark.variant
def test_read_picture_decodes_palette_indices_when_gif_has_wrong_suffix(tmp_path):
    image = Image.fromarray(RAMP).convert("P")
    image.putpalette(np.repeat(RAMP.ravel()[::-1], 3).tolist())
    image.save(tmp_path / "subject01.happy", "GIF")
    assert np.array_equal(read_picture(tmp_path / "subject01.happy"), 255 - RAMP)


@pytest.mark.parametrize("name", ["a.png", "A.TIF", "a.pgm"])
@pytest.mark.parametrize("step", [257, 1])
@pytest.mark.variant
def test_read_picture_scales_16_bits_by_depth_not_by_range(tmp_path, name, step):
    Image.fromarray(RAMP.astype(np.uint16) * step).save(tmp_path / name)
    assert np.allclose(read_picture(tmp_path / name), RAMP * (step / 257))


@pytest.mark.variant
def test_read_picture_scales_unit_floats_to_grey_levels(tmp_path):
    Image.fromarray(RAMP / np.float32(255)).save(tmp_path / "a.tif")
    assert np.allclose(read_picture(tmp_path / "a.tif"), RAMP)


@pytest.mark.parametrize(("mode", "name"), [("CMYK", "a.jpg"), ("P", "a.png"), ("RGBA", "a.png")])
@pytest.mark.variant
def test_read_picture_preserves_colour_in_every_mode(tmp_path, mode, name):
    Image.new("RGB", (8, 8), (204, 51, 0)).convert(mode).save(tmp_path / name)
    assert np.allclose(read_picture(tmp_path / name), (204, 51, 0), atol=3)


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.variant
def test_read_picture_composites_transparency_on_white(tmp_path, mode):
    image = Image.new(mode, (32, 8))
    image.putalpha(Image.fromarray(RAMP))
    image.save(tmp_path / "a.png")
    assert np.array_equal(read_picture(tmp_path / "a.png"), 255 - RAMP)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.variant
def test_read_picture_applies_exif_rotation_once(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RAMP).save(tmp_path / name, exif=exif)
    header = read_image_header(tmp_path / name)
    assert (header.height, header.width) == (32, 8)
    assert np.allclose(read_picture(tmp_path / name), np.rot90(RAMP, -1), atol=8)


def test_read_picture_downscales_large_image_to_at_least(tmp_path):
    Image.new("L", (1600, 800), 90).save(tmp_path / "a.jpg")
    assert read_picture(tmp_path / "a.jpg", at_least=100).shape == (100, 200)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"P5 13000 13000 255 ", "150 megapixels"),
        (b"P5 90000 90000 255 ", "150 megapixels"),
        (b"P5 9 9 255 abc", "damaged"),
        (b"", "not a picture"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.variant
def test_read_picture_names_file_and_cause_when_invalid(tmp_path, content, cause):
    (tmp_path / "a.pgm").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.pgm.*{cause}"):
        read_picture(tmp_path / "a.pgm")


def test_write_picture_rounds_clips_and_checks_suffix(tmp_path):
    write_picture(tmp_path / "a.PNG", np.array([[-9, 0.6, 300, np.nan]]))
    assert read_picture(tmp_path / "a.PNG").tolist() == [[0, 1, 255, 0]]
    with pytest.raises(InputError, match="suffix"):
        write_picture(tmp_path / "a.doc", RAMP)


@pytest.mark.variant
@pytest.mark.parametrize("orientation", range(1, 9))
def test_read_picture_applies_every_exif_orientation_like_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RAMP).save(tmp_path / "a.webp", exif=exif, lossless=True)
    with Image.open(tmp_path / "a.webp") as image:
        assert np.array_equal(read_picture(tmp_path / "a.webp"), ImageOps.exif_transpose(image).convert("L"))


@pytest.mark.variant
@pytest.mark.parametrize(
    ("name", "pixels", "options", "expected"),
    [
        ("turned-in-xmp.jpg", RAMP, {"xmp": b'<x tiff:Orientation="6"/>'}, np.rot90(RAMP, -1)),
        ("bad-exif.png", RAMP, {"exif": b"Exif\0\0nonsense here"}, RAMP),
        ("bad-profile.png", np.dstack([RAMP, RAMP, ~RAMP]), {"icc_profile": b"nonsense"}, None),
        ("zero-is-white.tif", RAMP * np.uint16(257), {"tiffinfo": {262: 0}}, 255 - RAMP),
        ("big-endian.tif", (RAMP * np.uint16(257)).astype(">u2"), {}, RAMP),
        ("clear-level.png", RAMP * np.uint16(257), {"transparency": 0}, np.where(RAMP, RAMP, 255)),
        ("signed.tif", RAMP / np.float32(127.5) - 1, {}, RAMP),
        ("one-bit.png", RAMP > 99, {}, 255 * (RAMP > 99)),
    ],
)
def test_read_picture_decodes_uncommon_encodings(tmp_path, name, pixels, options, expected):
    Image.fromarray(pixels).save(tmp_path / name, **options)
    header = read_image_header(tmp_path / name)
    actual = read_picture(tmp_path / name)
    assert (header.height, header.width) == actual.shape[:2]
    assert np.allclose(actual, pixels if expected is None else expected, atol=8 if "jpg" in name else 0.01)


@pytest.mark.variant
def test_read_picture_applies_embedded_colour_profile(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    Image.new("RGB", (8, 8), (204, 51, 0)).save(tmp_path / "a.png", icc_profile=profile)
    assert np.allclose(read_picture(tmp_path / "a.png"), (0, 51, 204), atol=2)


@pytest.mark.variant
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "gif", "bmp", "webp", "avif", "jp2", "pgm"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_read_picture_rejects_truncated_file(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 48), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=r"damaged|not a picture"):
        read_picture(path)


@pytest.mark.variant
def test_read_picture_explains_heic_is_unsupported(tmp_path):
    (tmp_path / "IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(InputError, match="exported as JPEG"):
        read_picture(tmp_path / "IMG_1.HEIC")
