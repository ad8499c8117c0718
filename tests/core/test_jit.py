from bilinear_studio.core.jit import jit_compile


def test_jit_compile_runs_function_when_cache_is_unavailable():
    # numba finds no cache directory for a function without a source file, as on a read-only system.
    assert jit_compile(fastmath=True)(eval("lambda x: 2 * x"))(21) == 42
