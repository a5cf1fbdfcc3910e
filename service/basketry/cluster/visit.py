"""The span of one batch on a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from basketry.engine.session import Session
from basketry.execution.backend import Backend
from basketry.execution.profile import Profile
lazy from basketry.cluster.backend import ClusterBackend
lazy from basketry.cluster.run import ClusterRun  # these need Dask


@contextmanager
def mining_backend(session: Session, profile: Profile) -> Iterator[Backend]:
    """The cluster that `mine_cluster` names, or else this process."""
    if not (address := session.settings.mine_cluster):
        yield Backend()
        return
    client = session.schedulers.client(address)
    cluster_run, has_failed = ClusterRun(client, session.threads), True
    try:
        yield ClusterBackend(cluster_run, session, profile)
        has_failed = False
    finally:
        cluster_run.close(has_failed)
        profile.workers, profile.bytes_moved = cluster_run.worker_count, cluster_run.bytes_moved
