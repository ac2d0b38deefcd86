"""Real processes: layouts, signals, kills and the launch scripts. All stay on loopback."""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from encoders import bert_checkpoint, sentences
from helpers import assert_same_weights, results, snapshot

from gsjax import main, workers
from gsjax.files import read_json
from gsjax.training.metrics import read_metrics

LAUNCH = Path(__file__).parents[1] / "launch"
MAIN = [sys.executable, "-m", "gsjax.main"]
KILLS = int(os.environ.get("KILLS", "2"))


def flags(folder, variant="mantnn", steps=1500):
    fields = {
        "model.name": "mlp",
        "train.steps": steps,
        "train.log_every": 10,
        "train.labeled_batch": 10,
        "graph.scout": 10 if steps > 20 else 0,
    }
    fields |= {"train.checkpoint_seconds": 0.2, "train.unlabeled_batch": 14, "votes.bank": 64}
    given = [f"--config.{name}={value}" for name, value in fields.items()]
    return [
        f"--config=configs/digits.py:{variant}",
        *given,
        *[f"--workdir={folder}"] * bool(folder),
    ]


@pytest.fixture
def start():
    """Starts a process, and ends whatever is left of it after the test."""
    started = []

    def call(command, **variables):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        env = os.environ | {"PYTHON": sys.executable, "COORDINATOR": address} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(command, env=env, start_new_session=True, **pipes))
        return started[-1]

    yield call
    for process in started:
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def finish(process, code=0):
    output = process.communicate(timeout=240)[0]
    assert process.returncode == code, output[-3000:]
    return output


def wait_for_progress(process, folder):
    """Returns once the run has written a line of metrics that it had not written before."""
    since, deadline = time.time(), time.time() + 180
    while not any(record["time"] > since for record in read_metrics(folder)):
        assert process.poll() is None, process.stdout.read()
        assert time.time() < deadline
        time.sleep(0.02)


def two_hosts(start, arguments):
    return start([LAUNCH / "multi_host.sh", *arguments], SIMULATE_DEVICES="2", NUM_HOSTS="2")


@pytest.mark.parametrize("variant", os.environ.get("VARIANTS", "gscnn").split())
def test_every_layout_gives_the_same_model(start, tmp_path, variant):
    def arguments(name):
        return [*flags(tmp_path / name, variant, 20), "--config.optimizer.name=sgd"]

    finish(start([*MAIN, *arguments("one")]))
    finish(start([LAUNCH / "multi_gpu.sh", *arguments("four")], SIMULATE_DEVICES="4"))
    assert finish(two_hosts(start, arguments("hosts"))).count("Test error") == 1
    for name in ("four", "hosts"):
        assert_same_weights(tmp_path / "one", tmp_path / name, 1e-4)
        assert results(tmp_path / name)["test_error"] == results(tmp_path / "one")["test_error"]
        assert [record["step"] for record in read_metrics(tmp_path / name)] == [10, 20]


SBATCH = """
export SLURM_JOB_NUM_NODES=${1#--nodes=} SIMULATE_DEVICES=${2#--gpus-per-node=}
export SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n SLURM_SUBMIT_DIR=$PWD
exec "${@:3}"
"""
SPY = """
import sys
from gsjax import main
from gsjax.features.text import EncodeText
from gsjax.learners import guidance
from gsjax.training import choosing
from gsjax.training.fit import Fitted

def spy(owner, name, size=lambda *_: 1):
    real = getattr(owner, name)
    setattr(owner, name, lambda *a: print("SPY", name, size(*a), flush=True) or real(*a))

spy(choosing, "_choose")
spy(guidance, "first_guess")
spy(EncodeText, "_encode", lambda _, texts: len(texts))
spy(Fitted, "outputs", lambda _, rows: len(rows))
main.main(sys.argv[3:])
"""


def test_hosts_share_the_encoding_and_prediction_of_auto_and_choose_once(start, tmp_path):
    (tmp_path / "spy.py").write_text(SPY)
    python = script(tmp_path / "python", f'exec {sys.executable} {tmp_path}/spy.py "$@"')
    (tmp_path / "bert").mkdir()
    bert_checkpoint(tmp_path / "bert", tame=True)
    texts, topics = sentences(61)
    labels = np.where(np.arange(61) < 9, topics, "")
    pd.DataFrame({"body": texts, "label": labels}).to_csv(tmp_path / "t.csv", index=False)
    fields = {"data.path": tmp_path / "t.csv", "model.backbone": tmp_path / "bert"}
    fields |= {"train.steps": 20, "optimizer.name": "sgd", "data.class_names": False}
    arguments = ["--config=configs/custom.py", *(f"--config.{k}={v}" for k, v in fields.items())]
    hosts = [LAUNCH / "multi_host.sh", *arguments, f"--workdir={tmp_path}/hosts"]
    variables = {"SIMULATE_DEVICES": "1", "NUM_HOSTS": "2", "GSJAX_DATA_DIR": f"{tmp_path}/data"}
    said = finish(start(hosts, PYTHON=python, **variables))
    assert said.count("SPY _choose") == said.count("SPY first_guess") == 1
    assert said.count("SPY outputs 26") == 2
    assert all(int(count) <= 31 for count in re.findall(r"SPY _encode (\d+)", said))

    main.main([*arguments, f"--workdir={tmp_path}/one"])
    one, two = (pd.read_csv(tmp_path / name / "predictions.csv") for name in ("one", "hosts"))
    pd.testing.assert_frame_equal(one, two, atol=1e-3)


def manual_lines():
    text = (LAUNCH.parent / "docs/scaling.md").read_text()
    return [line for line in text.splitlines() if re.match(r"[^#`]*launch/\S+ --config", line)]


@pytest.mark.parametrize("line", manual_lines())
def test_the_manuals_launch_lines_run(start, tmp_path, data_dir, line):
    """The coordinator, data, network and length differ. SLURM's commands are stand-ins."""
    x = np.random.default_rng(0).integers(256, size=(40, 2, 2, 3), dtype=np.uint8)
    np.savez(data_dir / "tiny.npz", x_train=x, y_train=np.arange(40) % 2)
    line += " --config.data.name=tiny --config.data.num_labeled=10 --config.train.steps=1"
    line += " --config.model.name=linear"
    line = re.sub(r"COORDINATOR=\S+", "", line)
    if "HOST_ID=0" in line:
        line = f"{line.replace('HOST_ID=0', 'HOST_ID=1')} & {line} && wait $!"
    script(tmp_path / "sbatch", SBATCH)
    script(tmp_path / "scontrol", "echo 127.0.0.1")
    script(tmp_path / "srun", 'shift; SLURM_PROCID=1 "$@" & SLURM_PROCID=0 "$@" && wait $!')
    (tmp_path / "launch").symlink_to(LAUNCH)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SIMULATE_DEVICES": "2"}
    finish(start(["bash", "-c", f"cd {tmp_path}; {line}"], **variables))
    folders = [path.parent for path in tmp_path.glob("runs/**/results.json")]
    seeds = sorted(read_json(folder / "config.json")["seed"] for folder in folders)
    assert seeds == [0, 1, 2, 3] if "sweep" in line else len(seeds) == 1
    if "sbatch" in line:
        assert read_json(folders[0] / "run.json")["hardware"]["devices"] == 16


def test_signals_kills_and_a_full_disk_lose_nothing(start, tmp_path):
    steps, folder, rng = 1500 + 400 * KILLS, tmp_path / "broken", random.Random(0)
    command = [*MAIN, *flags(folder, steps=steps)]
    for number in (signal.SIGTERM, signal.SIGINT):
        wait_for_progress(process := start(command), folder)
        process.send_signal(number)
        step = int(finish(process, 128 + number).split("saved at step ")[1].split(";")[0])
        assert (folder / f"checkpoints/{step}").is_dir()

    small_disk = ["bash", "-c", 'ulimit -f 39; exec "$@"', "-"]
    before = snapshot(folder / f"checkpoints/{step}")
    output = finish(start([*small_disk, *command]), 1)
    assert "error: cannot write a checkpoint" in output
    assert "Traceback" not in output
    assert snapshot(folder / f"checkpoints/{step}") == before

    for kill in range(KILLS):
        wait_for_progress(process := start(command), folder)
        while kill % 2 == 0 and not list(
            folder.glob("checkpoints/*tmp*")
        ):  # In the midst of a save.
            assert process.poll() is None
            time.sleep(0.002)
        time.sleep(rng.random() * (0.3 if kill % 2 else 0.03))
        process.kill()
        finish(process, -signal.SIGKILL)
    finish(start([*command, "--config.train.checkpoint_seconds=30"]))
    finish(
        start(
            [*MAIN, *flags(tmp_path / "whole", steps=steps), "--config.train.checkpoint_seconds=30"]
        )
    )
    assert_same_weights(folder, tmp_path / "whole")
    assert [record["step"] for record in read_metrics(folder)] == list(range(10, steps + 1, 10))


def test_hosts_stop_together_and_one_device_takes_over(start, tmp_path):
    arguments = flags(tmp_path, steps=10**6)
    wait_for_progress(launcher := two_hosts(start, arguments), tmp_path)
    launcher.terminate()
    step = finish(launcher, 143).split("saved at step ")[1].split(";")[0]

    wait_for_progress(alone := start([*MAIN, *arguments]), tmp_path)
    descriptors = [
        str(path.readlink()) for path in Path(f"/proc/{alone.pid}/fd").glob("*") if path.exists()
    ]
    internet = "".join(Path("/proc/net", name).read_text() for name in ("tcp", "udp"))
    assert not [d for d in descriptors if d.startswith("socket:") and f" {d[8:-1]} " in internet]
    assert "another run is using" in finish(two_hosts(start, arguments), 1)
    alone.terminate()
    assert f"checkpoint of step {step}." in finish(alone, 143)


def test_a_dead_worker_ends_the_others(start, tmp_path):
    wait_for_progress(launcher := two_hosts(start, flags(tmp_path, steps=10**6)), tmp_path)
    children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    os.kill(int(children[1]), signal.SIGKILL)
    launcher.communicate(timeout=60)
    assert launcher.returncode
    assert not Path(f"/proc/{children[0]}").exists()


def test_hosts_that_differ_stop_and_name_the_difference(start, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = {"SIMULATE_DEVICES": "1", "NUM_HOSTS": "2", "COORDINATOR": address}
    command = [LAUNCH / "multi_host.sh", *flags(tmp_path / "run")]
    hosts = [start([*command, f"--config.seed={i}"], HOST_ID=str(i), **shared) for i in (0, 1)]
    said = "".join(host.communicate(timeout=240)[0] for host in hosts)
    assert "differ in seed: process 0 has 0, and process 1 has 1" in said
    assert all(host.returncode for host in hosts)
    assert not (tmp_path / "run").exists()


def script(path, text):
    path.write_text(f"#!/usr/bin/env bash\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_a_sweep_reports_a_failed_run_and_starts_no_other(start, tmp_path):
    variables = {"SEEDS": "5 6", "SWEEP_DIR": str(tmp_path), "SIMULATE_DEVICES": "1"}
    output = finish(start([LAUNCH / "sweep.sh", "--config=a b"], **variables), 1)
    assert "seed5.log:error: no config file a b" in output
    assert not (tmp_path / "seed6.log").exists()


def test_each_device_runs_one_command_at_a_time_until_one_fails(tmp_path):
    def command(name, code):
        start = "import os, time; print(os.environ['CUDA_VISIBLE_DEVICES'], flush=True)"
        return workers.Command(["-c", f"{start}; {code}"], tmp_path / name)

    commands = [command("slow", "time.sleep(600)"), command("quick", "")]
    commands += [command("bad", "time.sleep(1); exit(3)"), command("never", "")]
    assert workers.spread(commands, ["4", "7"]) == 3
    devices = {log.name: log.read_text().strip() for log in tmp_path.iterdir()}
    assert devices == {"slow": "4", "quick": "7", "bad": "7"}


def test_slurm_job_saves_and_requeues_near_its_time_limit(start, tmp_path):
    script(
        tmp_path / "scontrol", f'[[ $1 == show ]] && echo 127.0.0.1 || echo "$@" >{tmp_path}/asked'
    )
    script(tmp_path / "srun", f'shift; echo $$ >{tmp_path}/step; SLURM_PROCID=0 exec "$@"')
    script(tmp_path / "scancel", f"kill -TERM $(<{tmp_path}/step)")
    slurm = {
        "JOB_ID": "7",
        "JOB_NODELIST": "n",
        "JOB_NUM_NODES": "1",
        "SUBMIT_DIR": str(LAUNCH.parent),
    }
    job = start(
        [LAUNCH / "slurm.sbatch", *flags(tmp_path / "run", steps=10**6)],
        PATH=f"{tmp_path}:{os.environ['PATH']}",
        SIMULATE_DEVICES="1",
        **{f"SLURM_{name}": value for name, value in slurm.items()},
    )
    wait_for_progress(job, tmp_path / "run")
    job.send_signal(signal.SIGUSR1)
    assert "saved at step" in finish(job, 143)
    assert (tmp_path / "asked").read_text() == "requeue 7\n"


def test_training_on_arrays_imports_no_table_reader_and_no_tfds(start, tmp_path):
    code = "import sys, gsjax.main; gsjax.main.main(sys.argv[1:]); print(*sys.modules)"
    np.savez(tmp_path / "a.npz", x_train=np.eye(8).repeat(3, 0), y_train=np.arange(24) // 12)
    arguments = ["--config=configs/custom.py", f"--config.data.path={tmp_path}/a.npz"]
    output = finish(start([sys.executable, "-c", code, *arguments, f"--workdir={tmp_path}/run"]))
    assert "gsjax.training.run" in output.split()
    assert not {"pandas", "pyarrow", "openpyxl", "tensorflow_datasets"} & set(output.split())


def test_a_table_needs_no_pandas(start, tmp_path):
    lines = [f"{i % 28 + 1} Jan 2024,{i % 7}:30,{'ab'[i % 2] * (i < 10)}" for i in range(40)]
    (tmp_path / "a.csv").write_text("\n".join(["day,time,label", *lines]))
    (tmp_path / "pandas.py").write_text("raise ImportError")
    arguments = ["train", "--config=configs/custom.py", f"--config.data.path={tmp_path}/a.csv"]
    arguments += ["--config.blend.learners=linear", f"--workdir={tmp_path}/run"]
    output = finish(start([sys.executable, "-m", "gsjax", *arguments], PYTHONPATH=str(tmp_path)))
    assert "Read as dates: 'day'" in output
    assert "Read as times: 'time'" in output
