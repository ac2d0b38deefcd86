"""Strict numerics, private folders, and a way to run the commands."""

import os

import jax
import pytest
from hypothesis import settings

from gsjax import main

# Tiny runs spend their time compiling, so the compiler is told to hurry.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0 --xla_gpu_autotune_level=0"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Several workers share a GPU.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _private(tmp_path_factory):
    """No test reads the user's data or reaches the hub; all share one cache of compiled code."""
    home = tmp_path_factory.mktemp("home")
    os.environ.update(GSJAX_DATA_DIR=str(home / "data"), XDG_CACHE_HOME=str(home))
    os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=str(home / "hub"), JAX_PLATFORMS="cpu")


@pytest.fixture
def strict():
    """Forbids silent promotion of ranks."""
    with jax.numpy_rank_promotion("raise"):
        yield


@pytest.fixture
def data_dir(tmp_path, monkeypatch):
    folder = tmp_path / "data"
    folder.mkdir()
    monkeypatch.setenv("GSJAX_DATA_DIR", str(folder))
    return folder


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Runs gsjax.main in this process. Keywords are config fields, with __ for the dot."""
    monkeypatch.chdir(tmp_path)

    def run(config, workdir="run", **fields):
        flags = [f"--config.{name.replace('__', '.')}={value}" for name, value in fields.items()]
        main.main([f"--config=configs/{config}", *flags, *[f"--workdir={workdir}"] * bool(workdir)])
        return tmp_path / (workdir or "runs")

    return run


@pytest.fixture
def refusal(capsys):
    """Calls a command that must fail, and returns its one line."""

    def call(command, *arguments, **fields):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            command(*arguments, **fields)
        last = capsys.readouterr().err.splitlines()[-1]
        assert stop.value.code == 1
        assert last.startswith("error: ")
        return last

    return call
