"""The `wuglab` command. Each subcommand is one Python call, imported only when it runs."""

import errno
import io
import shlex
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import option

import wuglab
from wuglab.errors import InputError
from wuglab.process import tune_memory

if TYPE_CHECKING:
    from wuglab.api.results import Results

Decorator = Callable[[Any], Any]


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


_DESIGNS = (
    "cross-dative, argument-roles, verb-alternations, chimeras, ity-ness, plurals or inflection"
)
_repeated = partial(option, multiple=True)
_count = partial(option, type=click.IntRange(1), metavar="N")
_trust = option("--trust-remote-code", is_flag=True, help="Let a model run its own code.")
_study = _together(click.argument("study", default="lexical-categories"), _trust)
_one_model = _together(
    option("--model", metavar="NAME|FOLDER", help="A masked or causal language model."),
    option("--revision", metavar="R", help="The model's branch, tag or commit."),
)
_many_models = _together(
    _repeated("--model", "models", metavar="NAME[@R]", help="Repeat for each model."),
    _repeated("--revision", "revisions", metavar="R", help="Repeat for each checkpoint."),
)
_results = _together(
    option("-o", "--output", metavar="DIR", help="The results folder. Default: under results/."),
    option("-q", "--quiet", is_flag=True, help="Show no progress."),
)
_settings = _together(
    option("--seeds", type=int, metavar="N", help="Default: 20, or 8 on the full path."),
    option("--steps", type=int, metavar="N", help="The most training steps. Default: 70."),
    _repeated("--rate", "rates", type=float, metavar="X", help="With no guard. May be repeated."),
    _repeated("--contrast", "contrasts", metavar="NAME", help="Run only these, such as noun-verb."),
    option("--exemplars", metavar="FILE", help="A table of category and word, or none."),
    option("--language", metavar="CODE", help="The stimuli's language, such as en or de."),
    option("--loss", metavar="slot|sentence|authors", help="What training predicts."),
    option("--score", metavar="slot|sentence|words", help="What is scored."),
    option("--in-context", is_flag=True, help="Also test with the exposures as a prompt."),
    option("--chat", is_flag=True, help="Read each context and sentence in the chat template."),
    option("--surprisal", is_flag=True, help="Also give each test word's surprisal."),
    option("--layers", is_flag=True, help="Also compare states with exemplars', by layer."),
    option("--interventions", is_flag=True, help="Also edit states along exemplars' directions."),
    option("--paper-only", is_flag=True, help="No analogy, controls or robustness."),
    option("--device", metavar="D", help="auto (the default), cpu, cuda, cuda:1 or mps."),
    option("--dtype", metavar="T", help="float32 (the default), bfloat16 or float16."),
    option("--batch-size", type=int, metavar="N", help="Sentences per pass. Default: by device."),
    option("--set", "others", multiple=True, metavar="KEY=VALUE", help="Any other setting."),
)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed, with each `--set` as one more."""
    from wuglab.study.settings import Settings, parse_settings
    from wuglab.study.studyfile import DESCRIBING, parse_yaml

    others = {}
    for typed in options.pop("others"):
        key, equals, value = typed.partition("=")
        if not equals:
            raise InputError(f"--set {typed}: write KEY=VALUE, such as --set n_exemplars=100.")
        key = key.strip().replace("-", "_")
        is_yaml = value.startswith(("[", "{")) and key not in DESCRIBING
        others[key] = parse_yaml(value, f"--set {key}") if is_yaml else value
    known = {*Settings.model_fields, *DESCRIBING}
    parse_settings({key: value for key, value in others.items() if key not in known})
    given = {k: v for k, v in options.items() if v is not None and v is not False and v != ()}
    return others | given


def _show(results: "Results") -> None:
    from wuglab.report.terminal import headline

    click.echo(f"{headline(results.untouched)}\n\nReport: {results.path / 'report.html'}")


def _announce(study: Path) -> None:
    click.echo(f"Wrote {study / 'study.yaml'}. Next: wuglab run {shlex.quote(str(study))}")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(wuglab.__version__, prog_name="wuglab")
def cli() -> None:
    """Teach a frozen language model a made-up word, test it, and see where its vector went.

    \b
    A STUDY is a table, a study.yaml or its folder, a folder in the authors' layout, or one of:
    lexical-categories, kim-smolensky, number-agreement, french-gender, dative-alternation,
    cross-dative, chimeras, chimeras-dev, chimeras-all, ity-ness.
    """


@cli.command()
@_together(_study, _results, _one_model, _settings)
def run(**options: Any) -> None:
    """Run a study. The same command resumes an interrupted run."""
    from wuglab.report import helpers

    with helpers.standing_by():
        results = wuglab.run(**_given(options))
    _show(results)


@cli.command()
@_together(_study, _one_model, _settings)
def check(**options: Any) -> None:
    """Say what would run and list every problem, without training."""
    checked = wuglab.check(**_given(options))
    click.echo(checked)
    if not checked.ok:
        raise InputError("the study has errors.")


@cli.command()
@click.argument("folder", metavar="DIR")
@option("--design", metavar="NAME", help=f"{_DESIGNS}. Default: categories.")
def new(folder: str, design: str | None) -> None:
    """Write a small study to edit."""
    _announce(wuglab.new(folder, design))


@cli.command(context_settings={"show_default": True})
@click.argument("treebanks", metavar="FILE.conllu...", nargs=-1, required=True)
@option("-o", "--output", metavar="DIR", required=True, help="A new folder for the study.")
@option("--by", default="upos", metavar="upos|FEATURE", help="What the categories are.")
@option("--upos", metavar="TAG", help="Only words of this part of speech.")
@option("--categories", metavar="A,B,...", help="Default: the open classes, or every value.")
@option("--seed", default=0, help="Decides which sentences go where.")
@option("--exposures", default=1, help="Exposures per category.")
@option("--spare", default=20, help="Spare exposures per category.")
@option("--dev", default=50, help="Dev items per category.")
@option("--test", default=100, help="Test items per category.")
@option("--encoding", metavar="NAME", help="Default: detected.")
@option("--credit", metavar="TEXT", help="Default: from the files' names and their README.")
def build(categories: str | None, **options: Any) -> None:
    """Make a study from a Universal Dependencies treebank."""
    built = wuglab.build(categories=categories or (), **options)
    click.echo(built)
    _announce(built.folder)


@cli.command()
@click.argument("folder", metavar="DIR")
def report(folder: str) -> None:
    """Write the report again from stored results, without the model."""
    from wuglab.report import helpers

    with helpers.standing_by():
        wuglab.rebuild_report(folder)
    _show(wuglab.load(folder))


@cli.command()
@_together(_study, _results, _many_models, _settings)
@_count("--jobs", help="Jobs at once. Default: 1, or all on SLURM.")
@_count("--shards", help="Split the learners over N jobs.")
@option("--slurm", is_flag=True, help="Submit a SLURM array, and wait for it.")
@option("--partition", metavar="NAME", help="The SLURM partition.")
@option("--account", metavar="NAME", help="The SLURM account.")
@_count("--time", "minutes", type=click.IntRange(2), help="Minutes per job. Default: 120.")
@_count("--gpus", type=click.IntRange(0), help="Per job: 0 (the default) or 1.")
@_count("--cpus", help="Per job. Default: 2.")
@_count("--memory", "memory_gb", metavar="GB", help="Per job. Default: by the models' size.")
def sweep(slurm: bool, **options: Any) -> None:
    """Run a study over many models or checkpoints. A rerun does only what is missing."""
    from wuglab.sweeps.slurm import Cluster

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the jobs are ended too.
    options = _given(options)
    asked = {name: options.pop(name) for name in Cluster.__annotations__ if name in options}
    if asked and not slurm:
        raise InputError("the partition, account, time, GPUs, CPUs and memory need --slurm.")
    results = wuglab.sweep(cluster=Cluster(**asked) if slurm else None, **options)
    _show(results)
    if failed := results.failed:
        raise InputError("\n  ".join(["some models failed", *map(": ".join, failed.items())]))


@cli.command()
@_together(_study, _many_models)
def download(**options: Any) -> None:
    """Fetch a study's data and models ahead of time, for use offline."""
    for name in wuglab.download(**options):
        click.echo(f"Ready offline: {name}")


@cli.command()
@click.argument("results", metavar="DIR")
@option("-o", "--output", metavar="DIR", required=True, help="A new folder for the model.")
@option("--contrast", metavar="NAME", help="Needed if the run has several.")
@option("--seed", type=int, help="Default: the first.")
@option("--condition", default="trained", show_default=True)
@option("--learner", metavar="NAME", help="Needed if the run has learners.")
@option("--model", metavar="NAME|FOLDER", help="The run's model, if it has moved.")
@_trust
def export(results: str, output: str, **options: Any) -> None:
    """Save a stock model and tokenizer with the learned words added."""
    model, _ = wuglab.load(results).export(output, **options)
    click.echo(f"Wrote {output}, with the words {', '.join(model.config.novel_words.values())}")


@cli.command()
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
def cache(action: str) -> None:
    """Show or clear the cache of states, trained words and scores."""
    from wuglab.models import cache

    if action == "clear":
        cache.trim(0)
    click.echo(cache.describe())


def main() -> None:
    tune_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack the study's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli.main(standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted. A run or a sweep resumes with the same command.", err=True)
        sys.exit(130)
    except (InputError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            click.echo("Free some space. The same command then resumes.", err=True)
            sys.exit(1)
        sys.exit(2)
