"""The command line in a real process that is spared the seconds of importing the SDK.

It is forked from a server that has imported the SDK and nothing of Moot's.
"""

import multiprocessing
import os
import signal
import subprocess

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["anthropic"])


class Forked:
    """What tests use of `subprocess.Popen`. All of its output is added to the file `log`."""

    stderr = None

    def __init__(self, args, env, log, cwd="."):
        self.log = log
        log.touch()
        arguments = [*map(str, args)], env, log, os.path.realpath(cwd)
        self._process = _FORKS.Process(target=_main, args=arguments, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("moot", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _main(args, env, log, cwd):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    from runtime.cli import main

    main(args)
