"""File suffixes by format. They are separate from the readers, so that launch does not import those."""

TABLE_SUFFIXES = (".csv", ".dat", ".data", ".ods", ".tab", ".table", ".tsv", ".txt", ".xls", ".xlsm", ".xlsx")
TABLE_OUTPUT_DELIMITERS = {".csv": ",", ".tsv": "\t"}
"""The delimiter for each suffix that `write_table` supports."""
ARRAY_SUFFIXES = (".npy", ".npz")
IMAGE_FORMATS = {
    "PNG": (".png",), "JPEG": (".jpg", ".jpeg", ".jfif"), "PPM": (".pgm", ".ppm", ".pbm", ".pnm"),
    "GIF": (".gif",), "BMP": (".bmp",), "TIFF": (".tif", ".tiff"), "WEBP": (".webp",), "JPEG2000": (".jp2",),
    "SGI": (), "SUN": (), "AVIF": (".avif",),
}  # fmt: skip
"""The suffixes of each permitted Pillow format. A file's format is detected from its content."""
IMAGE_SUFFIXES = tuple(sorted(suffix for suffixes in IMAGE_FORMATS.values() for suffix in suffixes))
VIDEO_SUFFIXES = (
    ".3gp", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts",
    ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv",
)  # fmt: skip
VIDEO_OUTPUT_FORMATS = {"MP4 video": ".mp4", "GIF animation": ".gif"}
TEXTGRID_SUFFIX = ".textgrid"
FONT_SUFFIXES = (".otf", ".ttf", ".woff2", ".woff", ".ttc", ".otc", ".ufo", ".ufoz")
FONT_OUTPUT_FORMATS = {
    "OpenType font": ".otf", "TrueType font": ".ttf", "Web font": ".woff2", "UFO source": ".ufo",
    "Folder of SVG glyphs": "",
}  # fmt: skip
DRAWING_SUFFIXES = (".svg", ".png")
