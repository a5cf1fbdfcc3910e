"""The span of one batch on a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from basketry.engine.session import Session
from basketry.execution.backend import Site
from basketry.execution.profile import Profile
lazy from basketry.cluster.backend import ClusterSite
lazy from basketry.cluster.run import Job  # these need Dask


@contextmanager
def mining_site(session: Session, profile: Profile) -> Iterator[Site]:
    """The cluster that `mine_cluster` names, or else this process."""
    if not (address := session.settings.mine_cluster):
        yield Site()
        return
    client = session.schedulers.client(address)
    job, has_failed = Job(client, session.workers), True
    try:
        yield ClusterSite(job, session, profile)
        has_failed = False
    finally:
        job.close(has_failed)
        profile.workers, profile.bytes_moved = job.worker_count, job.bytes_moved
