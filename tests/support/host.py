"""Stand-ins for the host's workers. Their replies have the right form, and no meaning."""

from runtime.journal.reading import read_journal
from runtime.models.host.requests import Requests
from runtime.models.testing.fake_replies import fake_reply
from tests.support.cli import moot_here


def start(folder, protocol="advocates", *flags, screen=False):
    flags = flags if screen else (*flags, "--no-screen")
    ran = moot_here(protocol, "--model", "host", "--out", folder, *flags)
    assert ran.code == 3, ran.err
    return ran


def events(folder):
    return read_journal(folder).events


def waiting(folder):
    return Requests(events(folder)).open


def reply(folder, parked, *flags, text=None, run=moot_here):
    ran = run("reply", folder, parked.key, *flags, stdin=text or fake_reply(parked.request))
    assert ran.code == 0, ran.err
    return ran


def play(folder, until=lambda parked: False):
    """Reply until the run stops, or `until` picks out an open request, which is returned."""
    while requests := waiting(folder):
        if found := next(filter(until, requests), None):
            return found
        reply(folder, requests[0])
    return None
