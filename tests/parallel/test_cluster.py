"""The Dask cluster backend, tested with a real scheduler and worker processes on loopback."""

import asyncio
import importlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import pacnet
from pacnet.agents.agent import Agent, load_agent
from pacnet.engine.arena import Arena
from pacnet.engine.rules import Rules
from pacnet.errors import PacnetError
from pacnet.evaluation.evaluate import evaluate_player
from pacnet.parallel.pool import WorkerPool
from pacnet.sensors.custom import CUSTOM_SENSORS, CustomSensor, sensor

distributed = pytest.importorskip("distributed")
import psutil  # noqa: E402

from pacnet.parallel import remote_task  # noqa: E402
from pacnet.parallel.cluster import ClusterExecutor  # noqa: E402

ARENA = Arena.from_sources("classic", Rules(last_board=2, lives=1))
GREEDY_AGENT = load_agent("greedy")
PROJECT_ROOT = str(Path(pacnet.__file__).parent.parent)


def start_scheduler():
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # Or it binds port 8787.
    return distributed.LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=options)


@contextmanager
def start_workers(cluster, worker_count, prelude=""):
    """Start worker processes without a nanny, so that a killed one is not restarted."""
    code = f"{prelude}\nfrom distributed.cli.dask_worker import main; main()"
    options = "--no-nanny --nthreads 1 --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
    command = [sys.executable, "-c", code, cluster.scheduler_address, *options.split()]
    initial_count = len(cluster.scheduler.workers)
    with ExitStack() as stack:
        processes = []
        for _ in range(worker_count):
            process = subprocess.Popen(command, cwd=PROJECT_ROOT, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            processes.append(process)
        wait_until(lambda: len(cluster.scheduler.workers) == initial_count + worker_count)
        yield processes
    wait_until(lambda: len(cluster.scheduler.workers) == initial_count)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met within 120 seconds"
        time.sleep(0.02)


@pytest.fixture(scope="module")
def cluster():
    evaluate_player(GREEDY_AGENT, ARENA, 1, 0, WorkerPool(1))  # Compile once, not in each worker.
    with start_scheduler() as cluster, start_workers(cluster, 2):
        yield cluster


@pytest.fixture
def remote_pool(cluster):
    with WorkerPool(cluster=cluster.scheduler_address) as workers:
        yield workers


@pytest.fixture(autouse=True)
def empty_sensor_registry():
    saved_sensors = dict(CUSTOM_SENSORS)
    CUSTOM_SENSORS.clear()
    yield
    CUSTOM_SENSORS.clear()
    CUSTOM_SENSORS.update(saved_sensors)


def run_training(**backend_options):
    trained = pacnet.train(
        Agent.new(sensors="basic"),
        level="small",
        rules=ARENA.rules,
        generations=2,
        rounds=1,
        evolution=pacnet.EvolutionSettings(population=8),
        round_moves=300_000,
        filtering=pacnet.FilterSettings(moves=50_000),
        seed=3,
        **backend_options,
    )
    assert (trained.generations, trained.rounds) == (2, 1)
    agents = trained.agent, trained.evolved
    weights = [agent.network.weights.tolist() for agent in agents]
    return weights, trained.score, trained.journal.simulated_moves


def test_tasks_run_in_both_worker_processes(remote_pool):
    def get_pid_slowly():
        time.sleep(0.05)
        return os.getpid()

    pids = set(remote_pool.map(get_pid_slowly, [()] * 8))
    assert remote_pool.worker_count == len(pids) == 2
    assert os.getpid() not in pids


def list_listening_hosts(process):
    """Return the hosts on which `process` and its descendants listen."""
    return {
        connection.laddr.ip
        for member in [process, *process.children(recursive=True)]
        for connection in member.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


def test_fixture_cluster_listens_on_loopback_only(remote_pool):
    assert list_listening_hosts(psutil.Process()) == {"127.0.0.1"}


def test_manual_cluster_listens_on_loopback_only(tmp_path):
    lines = Path(PROJECT_ROOT, "docs", "cluster.md").read_text("utf-8").splitlines()
    scheduler_line, worker_line = (line for line in lines if line.startswith("dask "))
    with socket.socket() as free_socket:
        free_socket.bind(("127.0.0.1", 0))
        port = free_socket.getsockname()[1]

    def kill_process_tree(process):
        for member in [*process.children(recursive=True), process]:
            member.kill()
        process.wait()

    with ExitStack() as stack:
        processes = []
        for line in (f"{scheduler_line} --port {port}", worker_line.replace("8786", str(port))):
            command = [sys.executable, "-m", *shlex.split(line)]
            processes.append(psutil.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(kill_process_tree, processes[-1])
        with distributed.Client(f"127.0.0.1:{port}", timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        assert [list_listening_hosts(process) for process in processes] == [{"127.0.0.1"}] * 2


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send one process a Ctrl-C")
def test_ctrl_c_prints_no_traceback(cluster):
    args = "eval", "greedy", "--games", "1000000", "--cluster", cluster.scheduler_address
    with subprocess.Popen(
        [sys.executable, "-m", "pacnet", *args],
        cwd=PROJECT_ROOT,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: len(cluster.scheduler.tasks) > 4 or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        stderr = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 130
    assert [line for line in stderr.splitlines() if line and "%" not in line] == ["Interrupted."]


def test_training_equals_local(cluster):
    assert run_training(cluster=cluster.scheduler_address) == run_training(workers=1)


def test_filter_equals_local(cluster, tmp_path):
    recording = pacnet.record(GREEDY_AGENT, 6, rules=ARENA.rules)
    settings = pacnet.FilterSettings(moves=50_000)

    def filter_to_bytes(file_name, **backend_options):
        path = tmp_path / file_name
        pacnet.filter_moves(recording, settings=settings, seed=2, **backend_options).save(path)
        with np.load(path) as arrays:
            return {name: arrays[name].tobytes() for name in arrays}

    remote_arrays = filter_to_bytes("remote.npz", cluster=cluster.scheduler_address)
    assert remote_arrays == filter_to_bytes("local.npz", workers=1)


def test_killed_worker_does_not_change_results(cluster):
    with start_workers(cluster, 1) as (process,), ExitStack() as stack:
        workers = stack.enter_context(WorkerPool(cluster=cluster.scheduler_address))
        worker_states = list(cluster.scheduler.workers.values())
        was_killed = threading.Event()

        def kill_when_busy(*_):
            if not was_killed.is_set() and all(worker.processing for worker in worker_states):
                was_killed.set()
                process.kill()

        result = evaluate_player(GREEDY_AGENT, ARENA, 200, 5, workers, kill_when_busy)
        assert was_killed.is_set()
        assert workers.worker_count == 3
    assert result.summary() == evaluate_player(GREEDY_AGENT, ARENA, 200, 5, WorkerPool(1)).summary()


def test_plugin_sensor_reaches_workers_without_import(remote_pool, tmp_path, monkeypatch):
    (tmp_path / "compass_plugin.py").write_text(
        "from pacnet.sensors.custom import sensor\n"
        "@sensor('compass')\n"
        "def compass(view):\n"
        "    return (view.tile * 7 + view.game.moves) % 5\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("compass_plugin")
    agent = Agent.new((), sensors="pellet_way,compass").with_weights([1, 2, 0])
    scores = evaluate_player(agent, ARENA, 8, 0, remote_pool).scores.tolist()
    assert scores == evaluate_player(agent, ARENA, 8, 0, WorkerPool(1)).scores.tolist()
    ablated_agent = agent.with_weights([1, 0, 0])
    assert scores != evaluate_player(ablated_agent, ARENA, 8, 0, remote_pool).scores.tolist()


def test_workers_follow_sensor_registry_changes(remote_pool):
    def read_custom_sensors():
        from pacnet.sensors.custom import CUSTOM_SENSORS

        return {name: entry.function(None) for name, entry in CUSTOM_SENSORS.items()}

    for value in (1, 2):
        sensor("constant")(lambda view, value=value: value)
        assert list(remote_pool.map(read_custom_sensors, [()] * 4)) == [{"constant": value}] * 4
    CUSTOM_SENSORS.clear()
    assert list(remote_pool.map(read_custom_sensors, [()] * 4)) == [{}] * 4


def test_registry_lock_isolates_conflicting_sensors():
    def read_registered_sensor(value):
        data = CustomSensor("constant", lambda view: value).pickled
        with registry_lock.use_sensors({"constant": data}):
            time.sleep(0.01)
            return CUSTOM_SENSORS["constant"].function(None)

    registry_lock = remote_task._SensorRegistryLock()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_registered_sensor, [1, 2] * 6)) == [1, 2] * 6


def test_unusable_task_reports_cause(remote_pool, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def task(): return 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PacnetError, match=r"a worker lacks code .*only_here"):
        list(remote_pool.map(importlib.import_module("only_here").task, [()]))
    with pytest.raises(PacnetError, match="cannot be sent to a cluster"):
        list(remote_pool.map(print, [(threading.Lock(),)]))


def test_task_error_reaches_client(remote_pool):
    with pytest.raises(PacnetError, match="unknown agent 'nobody'"):
        list(remote_pool.map(load_agent, [("nobody",)]))


@pytest.mark.parametrize("build_id", ["0.0.1 (kernels 0)", f"{remote_task.BUILD_ID[:-9]}00000000)"])
def test_worker_rejects_other_build(cluster, remote_pool, monkeypatch, build_id):
    monkeypatch.setattr(remote_task, "BUILD_ID", build_id)
    with pytest.raises(PacnetError, match=r"127.0.0.1:\d+: a worker has pacnet .* and this is"):
        WorkerPool(cluster=cluster.scheduler_address)
    with pytest.raises(PacnetError, match="a worker has pacnet"):  # As if it had joined late.
        list(remote_pool.map(abs, [(1,)]))


def test_handshake_rejects_other_python_version(cluster, monkeypatch):
    version = "{}.{}".format(*sys.version_info)
    build_id = remote_task.BUILD_ID.replace(f"Python {version}", "Python 3.99")
    monkeypatch.setattr(remote_task, "BUILD_ID", build_id)
    with pytest.raises(PacnetError, match=rf"has .* Python {version} .* this is .* Python 3\.99"):
        WorkerPool(cluster=cluster.scheduler_address)


def test_handshake_rejects_worker_without_pacnet():
    prelude = """
import sys
class PacnetBlocker:
    def find_spec(self, name, *_):
        if name == "pacnet":
            raise ModuleNotFoundError("No module named 'pacnet'", name=name)
sys.meta_path.insert(0, PacnetBlocker())"""
    with (
        start_scheduler() as cluster,
        start_workers(cluster, 1, prelude),
        pytest.raises(PacnetError, match="has no pacnet"),
    ):
        WorkerPool(cluster=cluster.scheduler_address)


def test_lost_scheduler_fails_pending_futures(monkeypatch, caplog):
    async def raise_connection_closed(*_, **__):
        fetch_started.set()
        raise distributed.comm.CommClosedError

    fetch_started = threading.Event()
    with start_scheduler() as cluster:
        with start_workers(cluster, 1):
            executor = ClusterExecutor(cluster.scheduler_address, timeout=1.0)
            monkeypatch.setattr(distributed.Client, "_gather", raise_connection_closed)
            in_transit_future = executor.submit(abs, 1)
            wait_until(fetch_started.is_set)
        queued_future = executor.submit(abs, 1)
    for future in (in_transit_future, queued_future):
        with pytest.raises(PacnetError, match="lost the Dask scheduler"):
            future.result(timeout=60)
    assert not [record for record in caplog.records if record.name == "tornado.application"]
    with pytest.raises(PacnetError, match="lost the Dask scheduler"):
        executor.submit(abs, 1)
    executor.shutdown(wait=False)


def test_shutdown_during_fetch_logs_no_traceback(cluster, monkeypatch, caplog):
    async def raise_cancelled_on_close(client, *_, **__):
        fetch_started.set()
        while client.status == "running":
            await asyncio.sleep(0)
        raise distributed.client.CancelledError

    fetch_started = threading.Event()
    executor = ClusterExecutor(cluster.scheduler_address)
    monkeypatch.setattr(distributed.Client, "_gather", raise_cancelled_on_close)
    executor.submit(abs, 1)
    wait_until(fetch_started.is_set)
    executor.shutdown(wait=False, cancel_futures=True)
    assert not [record for record in caplog.records if record.exc_info]


def test_executor_rejects_cluster_without_workers():
    with start_scheduler() as cluster, pytest.raises(PacnetError, match="has no workers"):
        ClusterExecutor(cluster.scheduler_address, timeout=1.0)


def test_executor_rejects_unreachable_scheduler():
    with socket.socket() as reserved:  # Bound, which reserves the port, but not listening.
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(PacnetError, match="no Dask scheduler answers at"):
            ClusterExecutor(f"tcp://127.0.0.1:{reserved.getsockname()[1]}", timeout=0.2)


@pytest.mark.parametrize("timeout", [None, 0.01], ids=["silent", "disconnects"])
def test_executor_rejects_web_server_port(timeout, caplog):
    class BadRequestHandler(BaseHTTPRequestHandler):
        def handle(self):
            if not done.wait(timeout):
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    done = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), BadRequestHandler) as server:
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(PacnetError, match=r"no Dask scheduler answers .* dashboard"):
            ClusterExecutor(f"127.0.0.1:{server.server_port}", timeout=0.5)
        done.set()
    assert not [record for record in caplog.records if record.levelname != "INFO"]


def test_executor_rejects_worker_port(cluster):
    with pytest.raises(PacnetError, match="no Dask scheduler answers"):
        ClusterExecutor(next(iter(cluster.scheduler.workers)))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_pool_defaults_to_usable_cpu_count():
    allowed_cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed_cpus)])
    try:
        assert WorkerPool().worker_count == 1
    finally:
        os.sched_setaffinity(0, allowed_cpus)
    assert WorkerPool().worker_count == len(allowed_cpus)


@pytest.mark.parametrize("address", ["", "tcp://", "no port"])
def test_pool_rejects_malformed_address(address):
    with pytest.raises(PacnetError, match="address looks like"):
        WorkerPool(cluster=address)


def test_pool_reports_missing_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "pacnet.parallel.cluster")
    with pytest.raises(PacnetError, match=r"dask\[distributed\]"):
        WorkerPool(cluster="")
