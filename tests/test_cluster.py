"""A real scheduler and two workers, all on 127.0.0.1."""

import os
import signal

import pytest
from conftest import TEST, TRAIN
from distributed import Client, LocalCluster, WorkerPlugin
from synthetic import consultations, saved

import farz


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        cluster.new_spec["options"] = cluster.new_spec["options"] | {"resources": {"GPU": 1}}
        cluster.scale(2)
        client.wait_for_workers(2)
        yield client


def test_a_worker_killed_mid_run_loses_nothing(cli, cluster, folder, tmp_path):
    class Killer(WorkerPlugin):
        """Kills the first worker that starts on a fold."""

        def __init__(self, mark):
            self.mark = mark

        def transition(self, key, start, finish, **details):
            if finish == "executing" and key.startswith("run") and not self.mark.exists():
                self.mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    cluster.register_plugin(Killer(tmp_path / "killed"), name="killer")
    cli("train", TRAIN, "--out", tmp_path / "m", "--cluster", cluster.scheduler.address)
    cluster.wait_for_workers(2)
    cluster.unregister_worker_plugin("killer")
    assert (tmp_path / "killed").exists()
    assert farz.load(tmp_path / "m").fingerprint == farz.load(folder).fingerprint


def test_shards_and_comparisons_equal_the_local_ones(cli, cluster, folder, tmp_path):
    data, found = saved(tmp_path / "a.csv", [9000, 9000]), []
    for name, where in (("local", []), ("remote", ["--cluster", cluster.scheduler.address])):
        cli("predict", folder, data, "--out", tmp_path / f"{name}.csv", *where)
        results = cli(
            "compare", TRAIN, "--test", TEST, "--recipes", "fast,tfidf", "--out", tmp_path / name, "--json", *where
        ).json["results"]
        found.append(((tmp_path / f"{name}.csv").read_bytes(), [(row["recipe"], row["interval"]) for row in results]))
    assert found[0] == found[1]


def test_encoders_go_to_the_gpu_worker(cluster, tiny_encoder):
    frame, settings = consultations([40, 30], 0, 0.9), {"epochs": 4, "lr": 5e-3, "head_lr": 1e-2, "arithmetic": "fp32"}
    local, remote = (
        farz.train(frame, "bert", encoder=tiny_encoder, settings=settings, cluster=address)
        for address in (None, cluster.scheduler.address)
    )
    assert [one.label for one in remote.predict(frame["text"])] == [one.label for one in local.predict(frame["text"])]
    used = cluster.run(
        lambda dask_worker: ("torch" in __import__("sys").modules, "GPU" in dask_worker.state.total_resources)
    )
    assert sorted(used.values()) == [(False, False), (True, True)]
