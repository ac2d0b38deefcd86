"""Trains a model.

python -m gsjax.main --config=configs/mnist100.py:mantcnn --config.seed=3 --workdir=runs/a
"""

import argparse
import contextlib
import logging
import os
import sys
import time
import traceback
from collections.abc import Iterator, Sequence

from gsjax import cli, config
from gsjax.errors import LOGGER, Stopped, UserError, say
from gsjax.recipes import VARIANTS, recipe_values
from gsjax.reporting.summary import describe
from gsjax.settings import Settings

_CLASSES_SHOWN = 12


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gsjax train",
        description="Trains a model on a few labels and many unlabelled examples.",
        epilog="--config.FIELD=VALUE sets any field of the config, as in --config.train.steps=500. "
        f"Variants: {', '.join(VARIANTS)}.",
        allow_abbrev=False,
    )
    parser.add_argument("--config", required=True, help="a config file, as PATH or PATH:VARIANT")
    parser.add_argument("--workdir", help="the run folder (default: one under runs/)")
    several = parser.add_argument_group("several processes (the launch scripts set these)")
    several.add_argument("--coordinator", help="HOST:PORT on which process 0 listens")
    several.add_argument("--num_processes", type=int, default=1)
    several.add_argument("--process_id", type=int, default=0)
    several.add_argument("--local_device_ids", type=int, nargs="+", help="default: all local GPUs")
    return parser


def _join_processes(flags: argparse.Namespace) -> None:
    import jax

    if not flags.coordinator or not 0 <= flags.process_id < flags.num_processes:
        raise UserError(
            "several processes need --coordinator, and a --process_id below their number"
        )
    jax.config.update("jax_enable_preemption_service", False)  # The loop handles SIGTERM itself.
    # Only process 0 would write the cache, and GPUs that compile wait for those that do not.
    jax.config.update("jax_enable_compilation_cache", False)
    jax.distributed.initialize(
        flags.coordinator,
        flags.num_processes,
        flags.process_id,
        flags.local_device_ids,
        cluster_detection_method="deactivate",
        # By itself, JAX would listen on every interface.
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS")
        or flags.coordinator,
    )
    if flags.process_id:
        LOGGER.setLevel(logging.ERROR)


@contextlib.contextmanager
def _leaving_at_once(several: bool) -> Iterator[None]:
    """Ends one of ``several`` processes on an error. JAX would wait for peers that wait for it."""
    try:
        yield
    except BaseException as error:
        if not several or isinstance(error.__cause__, Stopped):
            raise
        if not isinstance(error, SystemExit):
            traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)


def _has_larger_budget(s: Settings) -> bool:
    return recipe_values(s.recipe, s.variant, "gpu") != recipe_values(s.recipe, s.variant, s.budget)


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    started = time.time()
    flags, rest = _parser().parse_known_args(arguments)
    with _leaving_at_once(flags.num_processes > 1), cli.command():
        overrides = config.parse_overrides(rest)
        changes = config.read_config(flags.config, overrides.get("variant"))
        if ".py:" in flags.config:
            overrides["variant"] = changes["variant"]
        config.typed(changes | overrides)  # A mistake shows before the slow imports.
        cli.tune_process()
        if flags.num_processes > 1:
            _join_processes(flags)

        from gsjax.hardware import idle_gpu_advice, on_accelerator
        from gsjax.training.opening import open_data
        from gsjax.training.run import run
        from gsjax.training.unused import check_overrides

        if advice := idle_gpu_advice():
            say(advice)
        dataset, settings = open_data(changes, overrides)
        check_overrides(settings, dataset)
        recipe = f"Recipe: {settings.recipe}, {settings.variant}"
        if settings.blend.learners == ("network",):
            recipe += f"; {settings.model.name}"
        if settings.model.backbone:
            recipe += f" on the pretrained {settings.model.backbone}"
        say(f"{recipe}.")
        if on_accelerator() and _has_larger_budget(settings):
            say("This is the small recipe for a CPU; --config.budget=gpu gives a larger one.")
        names = ", ".join(dataset.classes[:_CLASSES_SHOWN])
        if len(dataset.classes) > _CLASSES_SHOWN:
            names += ", …"
        say(f"{len(dataset.classes)} classes: {names}")
        results = run(dataset, settings, flags.workdir, started=started)
        if not flags.process_id:
            print(*describe(results), sep="\n")


if __name__ == "__main__":
    main()
