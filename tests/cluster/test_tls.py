"""The development server has no TLS, so a proxy on loopback adds it."""

import shutil
import ssl
import subprocess
from contextlib import suppress
from functools import partial

import pytest
import trio

from runtime.cluster.addresses import addresses_from
from runtime.cluster.temporal.scheduler import open_scheduler
from runtime.service.backend import Unavailable

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]


@pytest.fixture
def certificates(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed.")
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    leaf += " -addext subjectAltName=DNS:temporal.test"
    for name, more in (("ca", ""), ("server", leaf), ("client", leaf)):
        command = f"{make} -subj /CN={name} -out {name}.pem -keyout {name}.key {more}"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    return tmp_path


async def relay(port, client):
    async def pump(source, sink):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                await sink.send_all(data)
        nursery.cancel_scope.cancel()

    server = await trio.open_tcp_stream("127.0.0.1", port)
    async with client, server, trio.open_nursery() as nursery:
        nursery.start_soon(pump, client, server)
        nursery.start_soon(pump, server, client)


async def test_mutual_tls_needs_the_authority_the_name_and_the_certificate(
    certificates, site, database, nursery
):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "ca.pem")
    context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    handler = partial(relay, int(site.addresses.temporal.partition(":")[2]))
    serve = partial(trio.serve_ssl_over_tcp, host="127.0.0.1", https_compatible=True)
    [listener] = await nursery.start(serve, handler, 0, context)
    given = {
        "store": site.store,
        "temporal": f"127.0.0.1:{listener.transport_listener.socket.getsockname()[1]}",
        "temporal_ca": certificates / "ca.pem",
        "temporal_cert": certificates / "client.pem",
        "temporal_key": certificates / "client.key",
        "temporal_server_name": "temporal.test",
    }

    async def connect(*without):
        addresses = addresses_from(given | dict.fromkeys(f"temporal_{name}" for name in without))
        async with open_scheduler(addresses, database):
            pass

    await connect()
    for without in (["ca"], ["server_name"], ["cert", "key"]):
        with pytest.raises(Unavailable, match="TLS settings"):
            await connect(*without)
