import pytest


@pytest.fixture
def explore(small_window):
    return small_window.get_pane("explore")


@pytest.fixture
def reset_explore(explore, small_window, wait_until_idle):
    """Show a grid source in Explore, with an empty history."""

    def reset_to_source(source):
        explore.reset_to_origin(source)
        wait_until_idle(small_window)

    return reset_to_source
