"""What is refused before any server is asked."""

import subprocess
import sys

import pytest

import runtime.cluster
from runtime.cluster.addresses import Tls, addresses_from
from runtime.cluster.postgres.connection import read_lines
from runtime.values.errors import InputError, MootError
from scripts.servers import find_program, free_port

BOTH = {"store": "postgresql://u:hunter2@127.0.0.1/d", "temporal": "127.0.0.1:7233"}


@pytest.mark.parametrize(
    "password", ["hunter2", "hun@ter2", "hun/ter2", "hun%ter2", "hun/ter2?x", "12/ter2", "a ter2"]
)
def test_no_part_of_a_password_is_shown_however_it_is_written(password):
    with pytest.raises(MootError, match="--store") as refusal:
        read_lines(f"postgresql://user:{password}@127.0.0.1:{free_port()}/d", "run")
    assert "ter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"store": None}, "needs both"),
        ({"temporal": "http://127.0.0.1:7233"}, "HOST:PORT"),
        ({"temporal_ca": "absent.pem"}, "Cannot read absent.pem"),
        ({"temporal_ca": runtime.cluster.__file__}, "not a PEM file"),
        ({"temporal_cert": __file__}, "go together"),  # It holds "-----BEGIN", just here.
    ],
)
def test_a_bad_flag_is_named(given, said):
    with pytest.raises(InputError, match=said):
        addresses_from(BOTH | given)


def test_an_api_key_is_never_sent_in_the_clear_nor_shown(monkeypatch):
    assert addresses_from(BOTH).tls is None
    monkeypatch.setenv("MOOT_TEMPORAL_API_KEY", "hunter2")
    addresses = addresses_from(BOTH)
    assert (addresses.api_key, addresses.tls) == ("hunter2", Tls())
    assert "hunter2" not in repr(addresses)


def test_without_the_extra_the_install_command_is_given(monkeypatch):
    monkeypatch.setattr(runtime.cluster, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install \".\[cluster\]\""):
        runtime.cluster.require_extra("psycopg")


def test_a_missing_program_says_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="temporalio-cli"):
        find_program("temporal")


def test_reading_a_stored_run_loads_neither_trio_nor_temporal():
    code = "import sys, runtime.cluster.postgres.connection;"
    code += "print(*{'trio', 'temporalio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
