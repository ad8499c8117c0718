"""Every feature through each interface: the Python API, the command line and the window.

A feature's methods take its input paths, and an empty `output_directory`. The API call and the command both
read and write files.
"""
# ruff: noqa: RUF012

import bilinear_studio as studio
from tests.benchmarks import inputs

GRID_SIZES = {"115 pictures": (12, 10), "1,148 pictures": (48, 25)}


class Feature:
    title = ""
    sizes = {}
    """The arguments of `create_inputs`, by the description of the input."""
    initial_page = ("explore",)
    """The pane, and its page, that is current and empty when the timing of the window starts."""
    get_command = None

    def create_inputs(self, *size):
        return (inputs.create_image_directory(*size),)

    def prepare_window(self, driver, *paths):
        driver.show_pane(*self.initial_page, open_demo=False)

    def drive_window(self, driver, *paths, output_directory):
        for path in paths:
            driver.open_path(path)


class ReadFeature(Feature):
    title = "Read a folder"
    sizes = GRID_SIZES

    def call_api(self, grid_path, output_directory):
        studio.read_grid(grid_path)

    def get_command(self, grid_path, output_directory):
        return "info", grid_path

    def drive_window(self, driver, grid_path, output_directory):
        driver.open_path(grid_path, accept_dialogs=False)


class FitFeature(Feature):
    title = "Fit"
    sizes = GRID_SIZES

    def call_api(self, grid_path, output_directory):
        studio.save_model(
            output_directory / "model.npz", studio.fit_symmetric(studio.read_grid(grid_path).grid)
        )

    def get_command(self, grid_path, output_directory):
        return "fit", grid_path, "-o", output_directory / "model.npz"


class SweepFeature(Feature):
    title = "Render a sweep"
    sizes = {"160 px": (160,), "506 px": (506,)}

    def create_inputs(self, side):
        return (inputs.create_model(side),)

    def call_api(self, model_path, output_directory):
        model = studio.load_model(model_path)
        sweep = studio.sweep_labels(model, model.mean(), 1, 100)
        studio.export_sweep(output_directory / "sweep.mp4", model, sweep)

    def get_command(self, model_path, output_directory):
        return "render", model_path, "--sweep", "content", "-o", output_directory / "sweep.mp4"

    def drive_window(self, driver, model_path, output_directory):
        driver.open_path(model_path)
        driver.trigger_file_action("Sweep", output_directory / "sweep.mp4")


class ClassifyFeature(Feature):
    title = "Classify"
    sizes = {"1,000 rows": (20,), "10,000 rows": (200,)}

    def create_inputs(self, speaker_count):
        return inputs.create_speaker_table(0, 10), inputs.create_speaker_table(10, speaker_count)

    def call_api(self, train_path, test_path, output_directory):
        loaded = studio.read_observations(train_path, test_path)
        studio.write_labels(
            output_directory / "labels.csv", studio.classify(loaded.train, loaded.test), loaded
        )

    def get_command(self, train_path, test_path, output_directory):
        factor_options = "--style", "speaker", "--content", "sound"
        return "classify", train_path, test_path, *factor_options, "-o", output_directory / "labels.csv"

    def prepare_window(self, driver, train_path, test_path):
        driver.show_pane("generalise", "classify", open_demo=False)
        driver.open_path(train_path)

    def drive_window(self, driver, train_path, test_path, output_directory):
        driver.trigger_file_action("Open test set", test_path)


class ExtrapolateFeature(Feature):
    title = "Extrapolate"
    sizes = GRID_SIZES
    initial_page = ("generalise", "extrapolate")

    def call_api(self, grid_path, output_directory):
        studio.export_extrapolation(output_directory, studio.extrapolate(studio.read_grid(grid_path).grid))

    def get_command(self, grid_path, output_directory):
        return "extrapolate", grid_path, "-o", output_directory


class TranslateFeature(Feature):
    title = "Translate"
    sizes = GRID_SIZES
    initial_page = ("generalise", "translate")

    def create_inputs(self, *size):
        return inputs.create_image_directory(*size), inputs.create_query_image()

    def call_api(self, grid_path, photo_path, output_directory):
        grid = studio.read_grid(grid_path).grid
        translation = studio.translate(grid, studio.read_picture(photo_path))
        studio.export_translation(output_directory, translation, grid.layout)

    def get_command(self, grid_path, photo_path, output_directory):
        return "translate", grid_path, photo_path, "-o", output_directory


class DraftFeature(Feature):
    title = "Draft a font"
    sizes = {"6 letters": (6,), "60 letters": (60,)}
    initial_page = ("fonts", "editor")

    def create_inputs(self, glyph_count):
        return (inputs.create_font(glyph_count),)

    def call_api(self, font_path, output_directory):
        studio.complete_font(font_path, output_directory / "complete.otf")

    def get_command(self, font_path, output_directory):
        return "font", "complete", font_path, "-o", output_directory / "complete.otf"


class WarpFeature(Feature):
    title = "Warp"
    sizes = {"200 px": (200,), "632 px": (632,)}

    def create_inputs(self, side):
        return (inputs.create_drawing(side),)

    def call_api(self, drawing_path, output_directory):
        ink = studio.coulomb_warp(1 - studio.read_picture(drawing_path) / 255).render()
        studio.write_picture(output_directory / "warped.png", 255 * (1 - ink))

    def prepare_window(self, driver, drawing_path):
        driver.show_pane("fonts", open_demo=False)
        driver.show_pane("fonts", "warp")  # The drawing is blended with the demo's first shape.


class SurfaceFeature(Feature):
    title = "Learn and query a surface"
    sizes = {"2,000 points": (2000,), "20,000 points": (20_000,)}
    initial_page = ("surfaces",)

    def create_inputs(self, point_count):
        return inputs.create_point_table(point_count, 0.005), inputs.create_point_table(point_count, 0.05)

    def call_api(self, samples_path, queries_path, output_directory):
        surface = studio.learn_surface(studio.read_samples(samples_path).points)
        studio.nearest_points(surface, studio.read_samples(queries_path).points)

    def get_command(self, samples_path, queries_path, output_directory):
        return "surface", "project", samples_path, queries_path, "-o", output_directory / "nearest.csv"

    def drive_window(self, driver, samples_path, queries_path, output_directory):
        driver.open_path(samples_path)
        driver.hover_over(driver.window.get_pane("surfaces").view)


class TrackFeature(Feature):
    title = "Track lips"
    sizes = {"100 frames, 360p": (360, 100), "1,000 frames, 360p": (360, 1000)}
    initial_page = ("lips",)

    def create_inputs(self, *size):
        return (inputs.create_video(*size),)

    def call_api(self, video_path, output_directory):
        studio.track_video(video_path)

    def get_command(self, video_path, output_directory):
        return "lips", "track", video_path, "-o", output_directory


class ProjectFeature(Feature):
    title = "Open and save a project"
    sizes = {"115 pictures, 100 frames": (12, 10, 100), "1,148 pictures, 1,000 frames": (48, 25, 1000)}

    def create_inputs(self, *size):
        return (inputs.create_project(*size),)

    def call_api(self, project_path, output_directory):
        from bilinear_studio.io.projects import read_project, write_project

        write_project(output_directory / project_path.name, read_project(project_path))

    def drive_window(self, driver, project_path, output_directory):
        driver.open_path(project_path)
        driver.run_step(lambda: driver.window.project.save_to(output_directory / project_path.name))


class LargeArrayFitFeature(FitFeature):
    sizes = {"3.96 GB array": (60, 21, 512)}

    def create_inputs(self, *size):
        return (inputs.create_array(*size),)


class LargePhotoFitFeature(FitFeature):
    sizes = {"46 photos of 12 megapixels": (8, 6, 4000, 3000)}


class LargeTrackFeature(TrackFeature):
    sizes = {"150 frames, 1080p": (1080,), "150 frames, 4K": (2160,)}


FEATURES = {
    "read": ReadFeature(),
    "fit": FitFeature(),
    "sweep": SweepFeature(),
    "classify": ClassifyFeature(),
    "extrapolate": ExtrapolateFeature(),
    "translate": TranslateFeature(),
    "draft": DraftFeature(),
    "warp": WarpFeature(),
    "surface": SurfaceFeature(),
    "track": TrackFeature(),
    "project": ProjectFeature(),
}
LARGE_FEATURES = {
    "large-grid": LargeArrayFitFeature(),
    "large-photos": LargePhotoFitFeature(),
    "large-video": LargeTrackFeature(),
}
