"""What ``launch/sweep.sh`` runs: ``gsjax.main`` once for each seed, one run on each GPU."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from gsjax import cli, workers
from gsjax.errors import UserError


def main(arguments: Sequence[str]) -> None:
    """Runs the command."""
    folder = Path(os.environ.get("SWEEP_DIR") or "runs/sweep")
    seeds = os.environ.get("SEEDS", "").split() or [str(seed) for seed in range(10)]
    with cli.command():
        for argument in arguments:
            if argument.startswith(("--workdir", "--config.seed")):
                raise UserError(f"a sweep sets {argument} itself; use SWEEP_DIR and SEEDS")
        gpus = workers.find_gpus()
        if not gpus:
            raise UserError("no GPU found; set SIMULATE_DEVICES=4 to rehearse on the CPU")
        commands = []
        for seed in seeds:
            own = [f"--config.seed={seed}", f"--workdir={folder}/seed{seed}"]
            log = folder / f"seed{seed}.log"
            commands.append(workers.Command(["-m", "gsjax.main", *arguments, *own], log))
        status = workers.spread(commands, gpus)
        for log in (command.log for command in commands if command.log.exists()):
            lines = log.read_text(errors="replace").splitlines()
            if outcomes := [line for line in lines if line.startswith(("Test error:", "error:"))]:
                print(f"{log}:{outcomes[-1]}")
    raise SystemExit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
