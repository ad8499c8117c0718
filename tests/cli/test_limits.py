import pytest

pytest.importorskip("resource", reason="The memory cap and sparse files need a Unix.")
from tests.trials import limits

SLOW_CASES = (limits.create_many_files, limits.create_large_image_grid, limits.create_large_table_grid)


@pytest.mark.parametrize(
    "case", [case for case in limits.CASES if case not in (*SLOW_CASES, limits.create_large_project)]
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_commands_reject_input_over_limit_and_name_file(run_cli, tmp_path, monkeypatch, case):
    monkeypatch.chdir(tmp_path)
    result = run_cli(*case())
    assert result.returncode == 2 and limits.CASES[case] in result.stderr
