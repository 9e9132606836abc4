"""Several real Ray nodes on this machine, started as quietly as our own local one."""

import contextlib

import psutil

from migration.executors import ray_start


@contextlib.contextmanager
def cluster_of(*cpus):
    """Yield a cluster whose head has no CPU, with a further node for each number."""
    from ray.cluster_utils import Cluster

    with ray_start.private_node():
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **SMALL})
        try:
            for count in cpus:
                add_node(cluster, count)
            yield cluster
        finally:
            cluster.shutdown()


SMALL = {"object_store_memory": 100_000_000, "include_dashboard": False}


def add_node(cluster, cpus):
    return cluster.add_node(num_cpus=cpus, **SMALL)


def raylet_of(node):
    return psutil.Process(node.all_processes["raylet"][0].process.pid)


def actors_on(node):
    found = []
    for process in raylet_of(node).children():
        with contextlib.suppress(psutil.Error):
            found += [process] * ("IslandWorker" in " ".join(process.cmdline()))
    return found


def kill_node(cluster, node):
    """As a power cut would: nothing on it gets to say goodbye."""
    ray_start.end_trees([raylet_of(node).pid])
    cluster.worker_nodes.remove(node)
    node.kill_all_processes()
