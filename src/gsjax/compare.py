"""Compares variants, swept fields and your own methods over several seeds.

python -m gsjax.compare --config=configs/mnist100.py --variants=gscnn,mantcnn,fixmatch --seeds=0,1,2
"""

import argparse
import itertools
import runpy
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gsjax import cli, workers
from gsjax.config import parse_list, parse_overrides, read_config, typed
from gsjax.errors import UserError, say
from gsjax.recipes import Values

if TYPE_CHECKING:
    from gsjax.reporting.comparison import Comparison
    from gsjax.training.series import Candidate, MakeMethod

_WORKDIR = Path("runs/compare")


def _candidates(
    config: str,
    variants: Sequence["str | MakeMethod"],
    seeds: Sequence[int],
    sweeps: Mapping[str, Sequence[Any]],
    overrides: Values,
) -> list["Candidate"]:
    """Each variant with each combination of those swept values that it can use."""
    from gsjax.training.series import Candidate, without_idle_overrides

    if not seeds or len(set(seeds)) < len(seeds) or not all(map(len, sweeps.values())):
        raise UserError("a comparison needs distinct seeds, and a value for each swept field")
    for name in {"seed", "variant"} & {*sweeps, *overrides}:
        raise UserError(f"a comparison sets the {name} itself; use --{name}s")
    points = [dict(zip(sweeps, x, strict=True)) for x in itertools.product(*sweeps.values())]
    for point in points:
        typed(overrides | point)  # A mistake shows before any data is read.
    bases = []
    for variant in variants or [read_config(config)["variant"]]:
        if isinstance(variant, str):
            bases.append(Candidate(variant, read_config(config, variant)))
        else:
            bases.append(Candidate(variant.__name__, read_config(config), method=variant))
    grid = [base._replace(overrides=overrides | point) for base in bases for point in points]
    _check_scored(grid[0], seeds[0])

    candidates = []
    for candidate in without_idle_overrides(grid, seeds[0]):
        swept = [
            f"{name}={candidate.overrides[name]}" for name in sweeps if name in candidate.overrides
        ]
        named = candidate._replace(name=" ".join([candidate.name, *swept]))
        if named not in candidates:
            candidates.append(named)
    return candidates


def _check_scored(candidate: "Candidate", seed: int) -> None:
    """Refuses, before any training, data on which no run would have an error."""
    from gsjax.data.splits import make_split
    from gsjax.training.holdout import fold_count

    dataset, settings, _ = candidate.open(seed)
    split = make_split(dataset, settings.data, seed)
    has_hidden = len(split.labeled) < (dataset.y >= 0).sum()
    if not (has_hidden or dataset.y_test is not None or fold_count(settings.holdout)):
        raise UserError(
            "every label is trained on, so there is no error to compare; "
            "set data.num_validation, data.num_labeled or holdout.folds"
        )


def compare(
    config: str,
    variants: Sequence["str | MakeMethod"] = (),
    seeds: Sequence[int] = (0, 1, 2),
    *,
    sweeps: Mapping[str, Sequence[Any]] | None = None,
    overrides: Values | None = None,
    workdir: str | Path = _WORKDIR,
) -> "Comparison":
    """Trains every candidate on every seed, and writes their table and plot into ``workdir``.

    Each run has a folder there, so a second call makes only the runs that are missing.

    Args:
        config: A config file.
        variants: Names of variants, or functions from ``Settings`` to a ``Method`` of your own,
            which train with the values of the config's variant. The first is the reference.
        seeds: They draw the labels, or choose among a data set's standard splits.
        sweeps: Values to try, by dotted name. Every combination is a candidate.
        overrides: Values for all candidates that can use them.
        workdir: The folder.
    """
    from gsjax.reporting.comparison import Comparison
    from gsjax.training.series import run_all

    candidates = _candidates(config, variants, seeds, sweeps or {}, overrides or {})
    folder = Path(workdir).expanduser()
    outcomes = run_all(candidates, seeds, folder)
    comparison = Comparison.of([candidate.name for candidate in candidates], seeds, outcomes)
    comparison.save(folder)
    return comparison


def _variant(text: str) -> "str | MakeMethod":
    """A variant's name, or the function that ``FILE.py:FUNCTION`` names."""
    stem, is_own, name = text.rpartition(".py:")
    if not is_own:
        return text
    function = runpy.run_path(f"{stem}.py").get(name)
    if not callable(function):
        raise UserError(f"{stem}.py has no function {name!r}")
    return function


def _sweep(text: str) -> tuple[str, list[Any]]:
    name, has_values, values = text.removeprefix("config.").partition("=")
    if not has_values:
        raise UserError(f"--sweep needs FIELD=VALUE,VALUE, not {text!r}")
    return name, [parse_overrides([f"--config.{name}={x}"])[name] for x in parse_list(values)]


def _seeds(text: str) -> list[int]:
    return [int(seed) for seed in text.split(",")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gsjax compare",
        description="Compares ways to train over several seeds, going on where it stopped.",
        epilog="--config.FIELD=VALUE changes every run that can use it.",
        allow_abbrev=False,
    )
    parser.add_argument("--config", required=True, help="a config file")
    parser.add_argument(
        "--variants",
        type=parse_list,
        default=(),
        help="names, or FILE.py:FUNCTION for your own method; the first is the reference",
    )
    parser.add_argument("--seeds", type=_seeds, default=[0, 1, 2], help="default: 0,1,2")
    parser.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="FIELD=VALUE,VALUE",
        help="tries each value; repeat it for a grid",
    )
    parser.add_argument("--workdir", type=Path, default=_WORKDIR, help=f"default: {_WORKDIR}")
    workers.add_helper_flag(parser)
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    arguments = sys.argv[1:] if arguments is None else arguments
    flags, rest = _parser().parse_known_args(arguments)
    with cli.command():
        overrides, sweeps = parse_overrides(rest), dict(map(_sweep, flags.sweep))
        typed(read_config(flags.config) | overrides)  # A mistake shows before the slow imports.
        cli.tune_process()
        workers.share_out("gsjax.compare", arguments, flags.workdir)
        variants = [_variant(text) for text in flags.variants]
        if flags.helper:
            from gsjax.training.series import help_out

            candidates = _candidates(flags.config, variants, flags.seeds, sweeps, overrides)
            help_out(candidates, flags.seeds, flags.workdir.expanduser())
            return
        options = {"sweeps": sweeps, "overrides": overrides, "workdir": flags.workdir}
        print(compare(flags.config, variants, flags.seeds, **options).markdown(), end="")
        say(f"Saved as {flags.workdir / 'comparison.md'}, with a CSV file and a plot.")


if __name__ == "__main__":
    main()
