import functools
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
from hypothesis import settings
from plain import Plain

import wuglab
from wuglab import cli

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WUGLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("WUGLAB_DEVICE", "cpu")  # The tests' judges and tolerances are the CPU's.
        yield


@pytest.fixture(autouse=True)
def own_folder(tmp_path, tmp_path_factory, monkeypatch, request):
    """With a cache of its own too, so that no test is handed the words that another trained."""
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("real"):
        monkeypatch.setenv("WUGLAB_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of a tiny model of a family."""
    root = tmp_path_factory.mktemp("models")

    def folder(family):
        if not (root / family).exists():
            tiny.save(*tiny.make(family), root / family)
        return str(root / family)

    return folder


@pytest.fixture(scope="session")
def tiny_lab():
    """A Lab on a tiny model of a family, with the stock model and tokenizer."""

    @functools.cache
    def load(family):
        model, tokenizer = tiny.make(family)
        return wuglab.Lab(model, tokenizer), model, tokenizer

    return load


@pytest.fixture(scope="session")
def faults():
    return Path(__file__).parent / "faults"


@pytest.fixture
def study(tmp_path):
    return tiny.write_study(tmp_path / "study")


@pytest.fixture
def three(tmp_path):
    return tiny.write_study(tmp_path / "three", ("adj", "noun", "verb"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.exists():
        pytest.skip("the outside data is not beside this checkout")
    return folder


@pytest.fixture
def run(monkeypatch):
    """`wuglab.run`, quick: few seeds and steps, and no report."""
    monkeypatch.setattr("wuglab.report.publish.publish", lambda results, progress: None)
    quick = {"seeds": 2, "steps": 6, "quiet": True}
    return lambda study, **options: wuglab.run(study, **(quick | options))


@pytest.fixture
def command(monkeypatch, capsys):
    """The command's exit status, standard output and standard error."""

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["wuglab", *map(str, arguments)])
        status = 0
        try:
            cli.main()
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def planted():
    """Live words with random vectors for two seeds, and a stock model that holds each seed's."""

    def make(model, tokenizer, names=("wug", "dax"), spread=0.3, **options):
        lab = wuglab.Lab(model, tokenizer, **options)
        shape = (2, len(names), *lab.model.vocabulary.mean.shape)
        stack = np.random.default_rng(0).normal(0, spread, shape).astype(np.float32)
        plains = [Plain(model, tokenizer, names, lab.model.vocabulary.mean_bias) for _ in stack]
        for plain, vectors in zip(plains, stack, strict=True):
            plain.vectors = vectors
        return lab.words(wuglab.Words.from_stack(names, range(2), stack)), plains

    return make
