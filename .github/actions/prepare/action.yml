name: Prepare
description: Python and, on Linux, the libraries that Qt needs

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version-file: .python-version
    - if: runner.os == 'Linux'
      shell: bash
      run: |
        script=bilinear_studio/gui/system_libraries.py
        packages=$(python -c "import runpy; print(*runpy.run_path('$script')['find_missing_libraries'](True).values())")
        sudo apt-get update
        sudo apt-get install -y --no-install-recommends $packages
