"""Where both of the bundle's programs start, and so do the worker processes that they spawn."""

import os
import runpy
import sys
from pathlib import Path

LOKY = "joblib.externals.loky.backend"


def main() -> None:
    from platformdirs import user_cache_path

    from bilinear_studio.cli.main import provide_streams, run_window_program

    provide_streams()
    program = Path(sys.executable).stem
    # The bundle may be read-only or signed. numba ties a cache to one executable, so each has its own.
    os.environ.setdefault("NUMBA_CACHE_DIR", str(user_cache_path("bilinear-studio", False) / program))
    serve_as_worker(sys.argv[1:])
    if program.endswith("-window"):
        run_window_program()
    else:
        from bilinear_studio.cli.main import main

        main()


def serve_as_worker(arguments: list[str]) -> None:
    """loky starts `sys.executable` as if it were Python. If it started this process, do its work and exit."""
    match arguments:
        case ["-m", module, *_] if module == f"{LOKY}.popen_loky_posix":
            sys.argv = arguments[1:]
            runpy.run_module(module, run_name="__main__")
        case ["--multiprocessing-fork", pipe] if pipe.isdigit():
            from joblib.externals.loky.backend.popen_loky_win32 import main

            main(int(pipe), os.getppid())
        case [*_, "-c", code] if code.startswith((f"from {LOKY}.", "from multiprocessing.")):
            exec(code, {})  # A resource tracker.
        case _:
            return
    sys.exit()


if __name__ == "__main__":
    main()
