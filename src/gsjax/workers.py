"""Spreads independent commands over this machine's GPUs. It never starts JAX itself."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gsjax.engine.stopping import STOP_SIGNALS, noting_signals
from gsjax.errors import UserError, say

_HELPER_FLAG = "--helper"
_POLL_SECONDS = 0.1


class Command(NamedTuple):
    """Arguments for Python, and the file that its output is added to."""

    arguments: list[str]
    log: Path


def find_gpus() -> list[str]:
    """The ids of the GPUs that may be used. ``SIMULATE_DEVICES=N`` gives N that are the CPU."""
    if simulated := os.environ.get("SIMULATE_DEVICES"):
        return [str(number) for number in range(int(simulated))]
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [
            gpu for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if gpu not in ("", "-1")
        ]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True)
    return [] if listed.returncode else listed.stdout.split()


def _start(command: Command, gpu: str) -> subprocess.Popen[bytes]:
    # Naming the platform makes a missing CUDA plugin an error, and not a slow run on the CPU.
    variables = {"JAX_PLATFORMS": "cuda,cpu", **os.environ, "CUDA_VISIBLE_DEVICES": gpu}
    if os.environ.get("SIMULATE_DEVICES"):
        variables |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}
    say(f"Started on device {gpu}; see {command.log}")
    command.log.parent.mkdir(parents=True, exist_ok=True)
    with command.log.open("ab") as log:
        arguments = [sys.executable, *command.arguments]
        return subprocess.Popen(arguments, env=variables, stdout=log, stderr=log)


def _stop(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    """Asks the processes to save and exit, and kills those that outlast ``GRACE_SECONDS``."""
    deadline = time.monotonic() + float(os.environ.get("GRACE_SECONDS") or 60)
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def spread(commands: Sequence[Command], gpus: Sequence[str]) -> int:
    """Runs each command on the next GPU that is free, and returns 0 or the first failure's status.

    After a failure or a signal, the others save and exit, and no further one starts.
    """
    waiting, status = list(commands), 0
    running: dict[int, subprocess.Popen[bytes]] = {}
    with noting_signals((*STOP_SIGNALS, signal.SIGHUP)) as received:
        try:
            while (waiting or running) and not status:
                for place, gpu in enumerate(gpus):
                    if waiting and place not in running:
                        running[place] = _start(waiting.pop(0), gpu)
                time.sleep(_POLL_SECONDS)
                for place, process in list(running.items()):
                    if (code := process.poll()) is not None:
                        del running[place]
                        status = status or (128 - code if code < 0 else code)
                if received:
                    status = 128 + received[0]
        finally:
            _stop(list(running.values()))
    return status


def add_helper_flag(parser: argparse.ArgumentParser) -> None:
    """Gives a command the hidden flag ``--helper``, with which ``share_out`` starts it."""
    parser.add_argument(_HELPER_FLAG, action="store_true", help=argparse.SUPPRESS)


def share_out(module: str, arguments: Sequence[str], folder: Path) -> None:
    """If there are several GPUs, runs a command on each as a helper, and waits.

    Each helper takes the next run whose folder no other has claimed.
    """
    gpus = find_gpus()
    if len(gpus) < 2 or _HELPER_FLAG in arguments:
        return
    helper = ["-m", module, *arguments, _HELPER_FLAG]
    logs = [folder.expanduser() / f"helper{place}.log" for place in range(len(gpus))]
    if not spread([Command(helper, log) for log in logs], gpus):
        return
    lines = [line for log in logs for line in log.read_text(errors="replace").splitlines()[-1:]]
    errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    raise UserError(errors[0] if errors else f"stopped, as {logs[0]} and the logs beside it tell")
