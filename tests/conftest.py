import gc
import os
import signal

import pytest
from msgspec.structs import replace

from runtime.models.registry import APIS
from runtime.tools import toolbox
from tests.support.library import InProcess

_VARIABLES = {name for api in APIS.values() for name in (*api.keys, *api.needs, api.url_env)}
_CLOUDS = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "CLOUDSDK_", "CLOUD_ML_")


@pytest.fixture(autouse=True, scope="session")
def _isolated(tmp_path_factory):
    """No test or fixture sees the developer's keys, endpoints, settings or coding agents."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name in _VARIABLES or name.startswith(("ANTHROPIC_", "OPENAI_", "MOOT_", *_CLOUDS)):
                patch.delenv(name)
        # Nor does it look for a cloud's login or metadata service, or know a provider's address.
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_GCE_CHECK", "true")
        for name in (
            "AWS_CONFIG_FILE",
            "AWS_SHARED_CREDENTIALS_FILE",
            "GOOGLE_APPLICATION_CREDENTIALS",
        ):
            patch.setenv(name, os.devnull)
        for prefix, api in APIS.items():
            patch.setitem(APIS, prefix, replace(api, url=api.url and f"https://{prefix}.invalid"))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "no-settings"))
        patch.setenv("MOOT_AGENT_PATH", os.environ.get("TEST_CONFINED", os.devnull))
        yield


@pytest.fixture(autouse=True)
def _shortcuts(monkeypatch, request):
    """Fast tests leave three costs to the slow ones."""
    if request.node.get_closest_marker("slow"):
        return
    # Each HTTP client would load every certificate, for plain loopback.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", os.devnull)
    # Each run would start a child process for its reading tools.
    monkeypatch.setattr(toolbox, "Librarian", InProcess)
    # Each commit would wait for the disk. A closed file still fails.
    monkeypatch.setattr(os, "fsync", lambda file: os.fstat(_descriptor(file)))


def _descriptor(file):
    return file if isinstance(file, int) else file.fileno()


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(50_000)


def pytest_collection_finish():
    # Else each full collection of garbage walks every test and every imported module again.
    gc.freeze()


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="Fail the run if a test skips.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--forbid-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
