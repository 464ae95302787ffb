"""The `wuglab` command. Each subcommand is one Python call, imported only when it runs."""

import errno
import io
import shlex
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import wuglab
from wuglab.errors import InputError
from wuglab.process import tune_memory

if TYPE_CHECKING:
    from wuglab.results.stored import Results

Decorator = Callable[[Any], Any]


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


_trust = click.option("--trust-remote-code", is_flag=True, help="Let a model run its own code.")
_study = _together(click.argument("study", default="lexical-categories"), _trust)
_one_model = _together(
    click.option("--model", metavar="NAME|FOLDER", help="A masked or causal language model."),
    click.option("--revision", metavar="R", help="The model's branch, tag or commit."),
)
_many_models = _together(
    click.option(
        "--model", "models", multiple=True, metavar="NAME[@R]", help="Repeat for each model."
    ),
    click.option(
        "--revision", "revisions", multiple=True, metavar="R", help="Repeat for each checkpoint."
    ),
)
_results = _together(
    click.option(
        "-o", "--output", metavar="DIR", help="The results folder. Default: one under results/."
    ),
    click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
)
_settings = _together(
    click.option("--seeds", type=int, metavar="N", help="Default: 20, or 8 on the full path."),
    click.option("--steps", type=int, metavar="N", help="The most training steps. Default: 70."),
    click.option(
        "--rate",
        "rates",
        type=float,
        multiple=True,
        metavar="X",
        help="Train as given at this rate, with no guard. May be repeated.",
    ),
    click.option(
        "--contrast",
        "contrasts",
        multiple=True,
        metavar="NAME",
        help="Run only these, such as noun-verb.",
    ),
    click.option("--exemplars", metavar="FILE", help="A table of category and word, or none."),
    click.option("--language", metavar="CODE", help="The stimuli's language, such as en or de."),
    click.option("--loss", metavar="slot|sentence|authors", help="What training predicts."),
    click.option("--score", metavar="slot|sentence|words", help="What is scored."),
    click.option("--in-context", is_flag=True, help="Also test with the exposures as a prompt."),
    click.option("--layers", is_flag=True, help="Also compare states with exemplars', by layer."),
    click.option("--paper-only", is_flag=True, help="No analogy, controls or robustness."),
    click.option("--device", metavar="D", help="auto (the default), cpu, cuda, cuda:1 or mps."),
    click.option("--dtype", metavar="T", help="float32 (the default), bfloat16 or float16."),
    click.option(
        "--batch-size", type=int, metavar="N", help="Sentences per pass. Default: by device."
    ),
    click.option("--set", "others", multiple=True, metavar="KEY=VALUE", help="Any other setting."),
)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed, with each `--set` as one more."""
    from wuglab.study.settings import Settings, parse_settings
    from wuglab.study.studyfile import parse_yaml

    others = {}
    for typed in options.pop("others"):
        key, equals, value = typed.partition("=")
        if not equals:
            raise InputError(f"--set {typed}: write KEY=VALUE, such as --set n_exemplars=100.")
        nested = value.startswith(("[", "{"))
        others[key.strip().replace("-", "_")] = (
            parse_yaml(value, f"--set {key}") if nested else value
        )
    parse_settings({k: v for k, v in others.items() if k not in Settings.model_fields})
    return others | {
        k: v for k, v in options.items() if v is not None and v is not False and v != ()
    }


def _show(results: "Results") -> None:
    from wuglab.report.terminal import headline

    click.echo(f"{headline(results)}\n\nReport: {results.path / 'report.html'}")


def _announce(study: Path) -> None:
    click.echo(f"Wrote {study / 'study.yaml'}. Next: wuglab run {shlex.quote(str(study))}")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(wuglab.__version__, prog_name="wuglab")
def cli() -> None:
    """Teach a frozen language model a made-up word, test it, and see where its vector went.

    \b
    A STUDY is a table, a study.yaml or its folder, a folder in the authors' layout, or one of:
    lexical-categories, kim-smolensky, number-agreement, french-gender, dative-alternation,
    cross-dative, chimeras, ity-ness.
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
@click.option(
    "--design",
    metavar="NAME",
    help=(
        "cross-dative, argument-roles, verb-alternations, chimeras or ity-ness. Default: "
        "categories."
    ),
)
def new(folder: str, design: str | None) -> None:
    """Write a small study to edit."""
    _announce(wuglab.new(folder, design))


@cli.command(context_settings={"show_default": True})
@click.argument("treebanks", metavar="FILE.conllu...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="DIR", required=True, help="A new folder for the study.")
@click.option("--by", default="upos", metavar="upos|FEATURE", help="What the categories are.")
@click.option("--upos", metavar="TAG", help="Only words of this part of speech.")
@click.option("--categories", metavar="A,B,...", help="Default: the open classes, or every value.")
@click.option("--seed", default=0, help="Decides which sentences go where.")
@click.option("--exposures", default=1, help="Exposures per category.")
@click.option("--spare", default=20, help="Spare exposures per category.")
@click.option("--dev", default=50, help="Dev items per category.")
@click.option("--test", default=100, help="Test items per category.")
@click.option("--encoding", metavar="NAME", help="Default: detected.")
@click.option("--credit", metavar="TEXT", help="Default: from the files' names and their README.")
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
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Jobs at once. Default: 1, or all on SLURM."
)
@click.option(
    "--shards", type=click.IntRange(1), metavar="N", help="Split the learners over N jobs."
)
@click.option("--slurm", is_flag=True, help="Submit a SLURM array, and wait for it.")
@click.option("--partition", metavar="NAME", help="The SLURM partition.")
@click.option("--account", metavar="NAME", help="The SLURM account.")
@click.option(
    "--time", "minutes", type=click.IntRange(2), metavar="MINUTES", help="Per job. Default: 120."
)
@click.option("--gpus", type=click.IntRange(0), metavar="N", help="Per job: 0 (the default) or 1.")
@click.option("--cpus", type=click.IntRange(1), metavar="N", help="Per job. Default: 2.")
@click.option(
    "--memory",
    "memory_gb",
    type=click.IntRange(1),
    metavar="GB",
    help="Per job. Default: by the models' size.",
)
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
        raise InputError(
            "\n  ".join(["some models failed", *(f"{m}: {e}" for m, e in failed.items())])
        )


@cli.command()
@_together(_study, _many_models)
def download(**options: Any) -> None:
    """Fetch a study's data and models ahead of time, for use offline."""
    for name in wuglab.download(**options):
        click.echo(f"Ready offline: {name}")


@cli.command()
@click.argument("results", metavar="DIR")
@click.option("-o", "--output", metavar="DIR", required=True, help="A new folder for the model.")
@click.option("--contrast", metavar="NAME", help="Needed if the run has several.")
@click.option("--seed", type=int, help="Default: the first.")
@click.option("--condition", default="trained", show_default=True)
@click.option("--learner", metavar="NAME", help="Needed if the run has learners.")
@click.option("--model", metavar="NAME|FOLDER", help="The run's model, if it has moved.")
@_trust
def export(results: str, output: str, **options: Any) -> None:
    """Save a stock model and tokenizer with the learned words added."""
    model, _ = wuglab.load(results).export(output, **options)
    click.echo(f"Wrote {output}, with the words {', '.join(model.config.novel_words.values())}")


@cli.command()
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
def cache(action: str) -> None:
    """Show or clear the cache of slot states."""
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
