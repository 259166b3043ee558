import pytest

from runtime.cluster.postgres.database import open_database
from runtime.values.errors import InputError
from scripts.servers import find_program, local_cluster
from tests.support.cluster import HoldingClaude, open_site


@pytest.fixture(scope="session")
def servers():
    try:
        find_program("postgres"), find_program("temporal")
    except InputError as missing:
        pytest.skip(str(missing))
    with local_cluster() as cluster:
        yield cluster


@pytest.fixture
def claude():
    return HoldingClaude()


@pytest.fixture
def site(servers, claude):
    with claude.serve() as url, open_site(servers, claude.environment(url)) as site:
        yield site
    # A test that fails in the middle of an outage must not fail the ones after it.
    for server in (servers.postgres, servers.temporal):
        if server.process.poll() is not None:
            server.start()
            server.wait_until_ready()


@pytest.fixture
async def database(site):
    async with open_database(site.store) as database:
        yield database
