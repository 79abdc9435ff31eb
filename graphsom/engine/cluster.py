"""Reach a Dask cluster, and make sure that it can run our tasks."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import dask

from graphsom.errors import ClusterError

if TYPE_CHECKING:
    from distributed import Client

_SECONDS_TO_CONNECT = 5

# The addresses of each client's scheduler and workers that are known to have this package.
_checked: WeakKeyDictionary[Client, set[str]] = WeakKeyDictionary()


@contextmanager
def connect(address: str | None) -> Iterator[None]:
    """Run the block's computations on the cluster whose scheduler is at ``address``.

    With None, they run where they would have: on this machine's threads, by default.
    """
    if address is None:
        yield
        return
    from distributed import Client
    from distributed.comm import get_address_host_port

    try:
        # A client that fails at once on a malformed address can hang while it stops its thread.
        get_address_host_port(address)
        # A default client changes Dask's settings, and leaves them so if it fails to connect.
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TimeoutError) as error:
        cause = error.__cause__ or error
        raise ClusterError(f"no Dask scheduler answers at {address}: {cause}") from error
    with client, dask.config.set(scheduler=client):
        yield


def require_scheduler(client: Client) -> None:
    """Refuse a client that has lost its scheduler, which would otherwise wait for it."""
    if client.status != "running":
        where = f" at {client.scheduler.address}" if client.scheduler else ""
        raise ClusterError(f"the Dask scheduler{where} no longer answers")


def workers(client: Client) -> dict[str, dict[str, Any]]:
    """What the scheduler knows of each worker, by address. Waits until there is one."""
    while True:
        require_scheduler(client)
        if found := client.scheduler_info(n_workers=-1).get("workers"):
            return dict(found)
        require_scheduler(client)
        print(f"graphsom: waiting for a worker to join {client.scheduler.address}", file=sys.stderr)
        # An adaptive cluster starts workers only when it has a task for them.
        client.gather(client.submit(int, pure=False), errors="skip")


def require_package(client: Client) -> None:
    """Refuse a cluster on which some process lacks graphsom, or has another version of it."""

    def installed_version() -> str | None:
        # Nested, so that it is pickled whole and runs where this module does not exist.
        from importlib import metadata, util

        # Uninstalling leaves the kernels' cache, a folder that Python takes for an empty package.
        spec = util.find_spec("graphsom")
        if spec is None or spec.origin is None:
            return None
        return next((each.version for each in metadata.distributions(name="graphsom")), "unknown")

    checked = _checked.setdefault(client, set())
    found = {}
    if new := [address for address in workers(client) if address not in checked]:
        versions = client.run(installed_version, workers=new, on_error="ignore")
        found = {("worker", address): version for address, version in versions.items()}
    if client.scheduler.address not in checked:
        found["scheduler", client.scheduler.address] = client.run_on_scheduler(installed_version)
    for (role, address), version in found.items():
        if version != (ours := installed_version()):
            problem = f"has graphsom {version}" if version else "does not have graphsom installed"
            raise ClusterError(
                f"the {role} at {address} {problem}; "
                f"install graphsom {ours} for the scheduler and every worker"
            )
        checked.add(address)
