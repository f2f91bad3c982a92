"""Builds the engine's kernels. Everything else is in pyproject.toml.

TMHW_CHECKED=1 turns Cython's bounds checks on and compiles with AddressSanitizer.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CHECKED = os.environ.get("TMHW_CHECKED") == "1"
SANITIZE = ["-fsanitize=address", "-fno-omit-frame-pointer"] if CHECKED else []
SHARED = sorted(str(path) for pattern in ("*.h", "*.pxi") for path in Path("tmhw/engine").glob(pattern))

# Only the _avx modules hold newer instructions, and each is imported only on a CPU that has them.
paths = {"_portable": []}
if sysconfig.get_platform().endswith("x86_64"):
    paths["_avx2"] = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
    paths["_avx512"] = [*paths["_avx2"], "-mavx512vl", "-mavx512bw"]

#: Cython's own support code, such as its memory views. It is half of a module's C and none of its inner loops, so it
#: is compiled once, with little optimization, instead of once for each path. Cython writes its source.
RUNTIME = "tmhw.engine._runtime"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    # Nothing inspects or pickles a kernel, and the code for that would be compiled once for each path.
    "binding": False,
    "auto_pickle": False,
}


class BuildKernels(build_ext):
    """Runs Cython only when the kernels are built, so that making an sdist or reading the metadata is quick."""

    def build_extensions(self):
        translated = cythonize(
            self.extensions, force=True, compiler_directives=DIRECTIVES, shared_utility_qualified_name=RUNTIME
        )
        for extension, result in zip(self.extensions, translated, strict=True):
            extension.sources = result.sources
        super().build_extensions()


runtime = Extension(
    RUNTIME, ["tmhw/engine/_runtime.c"], extra_compile_args=["-O1", "-g0", *SANITIZE], extra_link_args=SANITIZE
)
kernels = [
    Extension(
        f"tmhw.engine.{name}",
        [f"tmhw/engine/{name}.pyx"],
        depends=SHARED,
        include_dirs=["tmhw/engine"],
        extra_compile_args=["-O3", "-g0", "-Wno-psabi", "-fno-strict-aliasing", *flags, *SANITIZE],
        extra_link_args=SANITIZE,
    )
    for name, flags in paths.items()
]
setup(
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": os.cpu_count()}},
    ext_modules=[*kernels, runtime],
)
