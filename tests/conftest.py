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


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys, endpoints, settings or coding agents."""
    for name in list(os.environ):
        if name in _VARIABLES or name.startswith(("ANTHROPIC_", "OPENAI_", "MOOT_", *_CLOUDS)):
            monkeypatch.delenv(name)
    # Nor does it look for a cloud's login or metadata service, or know a provider's address.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    for name in (
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ):
        monkeypatch.setenv(name, os.devnull)
    for prefix, api in APIS.items():
        monkeypatch.setitem(APIS, prefix, replace(api, url=api.url and f"https://{prefix}.invalid"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "no-settings"))
    monkeypatch.setenv("MOOT_AGENT_PATH", os.environ.get("TEST_CONFINED", os.devnull))


@pytest.fixture(autouse=True)
def _no_certificates(monkeypatch, request):
    """Each HTTP client would load them all, and only slow tests go beyond plain loopback."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", os.devnull)


@pytest.fixture(autouse=True)
def _library_in_process(monkeypatch, request):
    """Only slow tests start a run's child process for its reading tools."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(toolbox, "Librarian", InProcess)


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    # Else each full collection of garbage walks every test and every imported module again.
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="Fail the run if a test skips.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--forbid-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
