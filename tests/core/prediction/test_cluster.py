"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from bags import write_bag
from helpers import ROOT
from seg_core.cli import main
from videos import write_video

cluster = pytest.importorskip("seg_core.prediction.cluster", reason="the extra 'cluster' is not installed")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(*arguments, cwd=ROOT, **options):
            command = [sys.executable, "-m", *map(str, arguments)]
            path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
            process = subprocess.Popen(command, cwd=cwd, env={**os.environ, "PYTHONPATH": path}, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def freeze_in_a_drive(worker):
    def is_writing():
        return any(file.path.endswith("frames.csv") for file in worker.open_files())

    if is_writing():
        worker.suspend()
        return is_writing() or worker.resume()
    return False


def results_in(folder):
    """But for the list of checksums, whose order is that of two threads."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".seg-results"]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_cluster_that_loses_a_worker_gives_the_same_results_as_one_machine(start, refused, tiny_model, tmp_path):
    (tmp_path / "week").mkdir()
    for index in range(4):
        write_video(tmp_path / f"week/drive_{index}.avi", 80 + index, "mjpeg")
    write_bag(tmp_path / "week/bag", "mcap", ["/eye"])
    (tmp_path / "week/junk.mp4").write_text("junk")

    found = tmp_path / "scheduler.json"
    start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", found, stderr=subprocess.DEVNULL)
    address = json.loads(wait_for(lambda: found.exists() and found.read_text()))["address"]
    worker = ("dask", "worker", address, *LOOPBACK, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
    workers = [psutil.Process(start(*worker, stderr=subprocess.DEVNULL).pid) for _ in range(2)]
    with cluster.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=180)

    model = ("--model", tiny_model)
    arguments = ("predict", "week", "--out", "together", *model, "--cluster", address)
    run = start("seg_core", *arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: freeze_in_a_drive(workers[0]))
    workers[0].kill()
    said = run.communicate(timeout=180)[1]
    assert run.returncode == 1 and said.splitlines()[-1].endswith("1 of 6 drive(s) could not be labelled in full: junk")

    assert main(list(map(str, ("predict", tmp_path / "week", "--out", tmp_path / "alone", *model)))) == 1
    alone = results_in(tmp_path / "alone")
    assert len(alone) > 330 and results_in(tmp_path / "together") == alone

    bad_group = ("--group", "up=sky", "--cluster", address)
    assert "'sky' is not one of" in refused("predict", tmp_path / "week", "--out", tmp_path / "no", *model, *bad_group)


def test_an_absent_scheduler_is_one_line(refused, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "CONNECT_WITHIN_SECONDS", 0.2)
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*never_listening.getsockname())
        line = refused("predict", write_video(tmp_path / "a.mp4", 2), "--out", tmp_path / "out", "--cluster", address)
    assert f"no Dask scheduler answers at {address}" in line


def test_the_workers_of_a_machine_get_slots_of_their_own_and_a_dead_ones_is_free_again(start, tmp_path):
    script = "import pathlib, sys; from seg_core.prediction.cluster import claim_slot as claim\n"
    script += "print(claim(pathlib.Path(sys.argv[1])), flush=True); input()"
    (tmp_path / "holder.py").write_text(script)
    holder = start("holder", tmp_path, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert int(holder.stdout.readline()) == 0 and cluster.claim_slot(tmp_path) == 1
    holder.kill()
    holder.wait()
    assert cluster.claim_slot(tmp_path) == 0
