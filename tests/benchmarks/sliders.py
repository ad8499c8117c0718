"""The latency from a mouse move on a slider to the painted result, in Explore and in Fonts."""

import time

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from bilinear_studio.gui.panes.fonts.editor.style_panel import StylePanel
from bilinear_studio.gui.shell.app import get_application
from bilinear_studio.gui.widgets.sliders import FloatSlider
from tests.benchmarks import inputs
from tests.benchmarks.report import TargetRow
from tests.benchmarks.window_driver import WindowDriver, run_until_idle

MOUSE_INTERVAL_SECONDS = 0.008  # 125 Hz.


def measure_p95_latency(move_slider, move_count=240):
    """Call `move_slider(fraction)` at a mouse's rate, and time each call until no paint event is pending."""
    app = get_application()
    latencies = []
    for fraction in 0.5 + 0.4 * np.sin(np.arange(move_count) / 10):
        start = time.perf_counter()
        move_slider(fraction)
        app.processEvents()
        latencies.append(time.perf_counter() - start)
        time.sleep(max(0, MOUSE_INTERVAL_SECONDS - latencies[-1]))
    return np.percentile(latencies[10:], 95)


def measure_drag(window, slider, move_count=240):
    """The timing starts after any job that the mouse press triggers."""
    run_until_idle(window, lambda: QTest.mousePress(slider, Qt.MouseButton.LeftButton))
    initial_value = slider.value()
    seconds = measure_p95_latency(
        lambda fraction: QTest.mouseMove(slider, QPoint(round(fraction * slider.width()), 10)), move_count
    )
    assert slider.value() != initial_value, f"The slider stayed at {initial_value}."
    run_until_idle(window, lambda: QTest.mouseRelease(slider, Qt.MouseButton.LeftButton))
    return seconds


def measure_matplotlib_slider(model):
    """The baseline is matplotlib's Slider and imshow, with the basis precontracted as in Explore."""
    from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
    from matplotlib.figure import Figure
    from matplotlib.widgets import Slider

    point = model.mean()
    shape = model.layout.picture_shape
    contracted_basis = model.partial(point, 0)
    vector = point[0].astype(np.float32)
    canvas = FigureCanvasQTAgg(figure := Figure())
    axes = figure.add_axes((0, 0.1, 1, 0.9))
    axes.set_axis_off()
    image = axes.imshow(np.zeros(shape, np.uint8))
    slider = Slider(figure.add_axes((0.1, 0.02, 0.8, 0.04)), "", 0, 1)

    def update_image(fraction):
        vector[1] = fraction - 0.5
        image.set_data((vector @ contracted_basis).clip(0, 255).astype(np.uint8).reshape(shape))

    def move_slider(fraction):
        slider.set_val(fraction)
        get_application().processEvents()

    slider.on_changed(update_image)
    canvas.show()
    QTest.qWait(300)
    seconds = measure_p95_latency(move_slider, 120)
    canvas.close()
    return seconds


def measure_image_slider():
    driver = WindowDriver()
    explore = driver.window.get_pane("explore")

    def compare_sliders(description, max_seconds=None):
        seconds = measure_drag(driver.window, explore.sliders.findChildren(FloatSlider)[1])
        baseline = measure_matplotlib_slider(explore.document.model)
        return TargetRow(description, seconds, baseline, "matplotlib", min_speedup=3, max_value=max_seconds)

    yield compare_sliders("Slider move to painted picture, p95, demo")
    driver.open_path(inputs.create_image_directory(16, 8, 512, 512))
    yield compare_sliders("The same, at 512 × 512 RGB", max_seconds=0.016)


def measure_style_sliders():
    driver = WindowDriver()
    driver.show_pane("fonts")
    panel = driver.window.findChild(StylePanel)
    sliders = [slider for slider in panel.findChildren(FloatSlider) if slider.isVisible()]
    seconds = max(measure_drag(driver.window, slider, 70) for slider in sliders if slider.isEnabled())
    yield TargetRow("Style slider to redrawn text strip, p95 of the slowest slider", seconds, max_value=0.033)
