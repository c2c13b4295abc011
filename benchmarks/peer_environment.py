"""Installing the peer libraries into a separate virtual environment."""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEER_REQUIREMENTS = (
    "torch==2.16.0",
    "scikit-learn==1.10.0",
    "jumanji==1.1.2",
    "dm-tree",
    "evosax==0.3.2",
    "ale-py==0.12.1",
    "neat-python==2.0.0",
)
PUFFERLIB_REQUIREMENT = "pufferlib==3.0.0"

_PRINT_PATHS_SCRIPT = """
import numpy, sysconfig
print(sysconfig.get_path("include"), numpy.get_include(), sysconfig.get_path("platlib"), sep="\\n")
"""


def get_python_path(environment_directory: Path) -> Path:
    return environment_directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _fetch_pufferlib(python: Path, temporary_directory: Path) -> Path:
    """Unpack PufferLib's source package, and return the path of its Pac-Man's `binding.c`.

    Its `setup.py` must not run, because it downloads files. In an environment with no build tools,
    pip stops just after unpacking, and `--no-clean` keeps the unpacked files.
    """
    empty_environment = temporary_directory / "bare"
    venv.create(empty_environment)
    pip_command = [str(python), "-m", "pip", "--python", str(get_python_path(empty_environment))]
    options = ["--no-deps", "--no-build-isolation", "--no-clean", "--no-binary", "pufferlib"]
    process = subprocess.run(
        [*pip_command, "download", *options, PUFFERLIB_REQUIREMENT],
        cwd=temporary_directory,
        env={**os.environ, "TMPDIR": str(temporary_directory), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    binding_paths = list(temporary_directory.glob("pip-*/*/pufferlib/ocean/pacman/binding.c"))
    if not binding_paths:
        sys.exit(f"pip did not fetch {PUFFERLIB_REQUIREMENT}:\n{process.stderr}")
    return binding_paths[0]


def _build_pufferlib(python: Path) -> None:
    """Compile only its Pac-Man, as the module `binding`. The package includes raylib for Linux."""
    paths = subprocess.check_output([python, "-c", _PRINT_PATHS_SCRIPT], text=True).splitlines()
    *include_directories, site_packages = paths
    module_path = Path(site_packages) / "binding.so"
    if module_path.exists() or sys.platform != "linux" or not shutil.which("gcc"):
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        binding_path = _fetch_pufferlib(python, Path(temporary_directory))
        raylib_directory = next(binding_path.parents[3].glob("raylib-*"))
        include_directories.append(str(raylib_directory / "include"))
        flags = ["-O3", "-march=native", "-DNDEBUG", "-fno-semantic-interposition", "-fPIC", "-w"]
        flags += [f"-I{directory}" for directory in include_directories]
        sources = [str(binding_path), str(raylib_directory / "lib" / "libraylib.a")]
        command = ["gcc", "-shared", *flags, *sources, "-lm", "-o", str(module_path)]
        subprocess.run(command, check=True)


def install_peers(environment_directory: Path) -> Path:
    """Install any missing peers and dependencies of pacnet, and return the interpreter's path."""
    python = get_python_path(environment_directory)
    if not python.exists():
        venv.create(environment_directory, with_pip=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = [*PEER_REQUIREMENTS, *project["dependencies"]]
    command = [str(python), "-m", "pip", "install", "--quiet", *requirements]
    subprocess.run(command, check=True, stdout=sys.stderr)
    _build_pufferlib(python)
    return python
