from bilinear_studio.gui.framework.registry import select_pane_for_path


def test_select_pane_for_path_routes_directory_of_videos_to_lips(tmp_path):
    (talker_directory := tmp_path / "study" / "anna").mkdir(parents=True)
    (talker_directory / "clip.MPG").touch()
    assert select_pane_for_path(talker_directory.parent, "explore") == "lips"
    assert select_pane_for_path(talker_directory, "fonts") == "lips"


def test_select_pane_for_path_routes_grid_with_one_video_to_explore(image_directory):
    (image_directory / "clip.MPG").touch()
    assert select_pane_for_path(image_directory, "lips") == "explore"
