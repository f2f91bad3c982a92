"""Builds the engine's kernels. Everything else is in pyproject.toml.

TMHW_CHECKED=1 turns Cython's bounds checks on and compiles with AddressSanitizer.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("TMHW_CHECKED") == "1"
SANITIZE = ["-fsanitize=address", "-fno-omit-frame-pointer"] if CHECKED else []
SHARED = sorted(str(path) for pattern in ("*.h", "*.pxi") for path in Path("tmhw/engine").glob(pattern))

# Only the _avx modules hold newer instructions, and each is imported only on a CPU that has them.
paths = {"_portable": []}
if sysconfig.get_platform().endswith("x86_64"):
    paths["_avx2"] = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
    paths["_avx512"] = [*paths["_avx2"], "-mavx512vl", "-mavx512bw"]

setup(
    options={"build_ext": {"parallel": os.cpu_count()}},
    ext_modules=cythonize(
        [
            Extension(
                f"tmhw.engine.{name}",
                [f"tmhw/engine/{name}.pyx"],
                depends=SHARED,
                include_dirs=["tmhw/engine"],
                extra_compile_args=["-O3", "-g0", "-Wno-psabi", "-fno-strict-aliasing", *flags, *SANITIZE],
                extra_link_args=SANITIZE,
            )
            for name, flags in paths.items()
        ],
        force=True,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            # Nothing inspects or pickles a kernel, and the code for that would be compiled once for each path.
            "binding": False,
            "auto_pickle": False,
        },
    ),
)
