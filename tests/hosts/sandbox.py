"""A temporary home, repository and remote for running a real client with the real binary."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from clients import CHECKOUT, CLIENTS, LaunchConfig
from model import Agent, Json, serve_agents

BINARY = Path(os.environ.get("HARMONIA_TEST_BINARY", CHECKOUT / "target/debug/git-harmonia"))
# Long, because it only has to terminate a hung process.
TIMEOUT_SECONDS = 480

PROJECT_FILES = {
    "greet.sh": 'echo "hello"\n',
    "tests/run.sh": 'for test in tests/test_*.sh; do sh "$test" || exit 1; done\n',
    "tests/test_greet.sh": 'test "$(sh greet.sh)" = "hello"\n',
    ".harmonia/project.yaml": "test: sh tests/run.sh\n",
}


class SandboxTestCase(unittest.TestCase):
    """Each test starts in a clone of a small shell project, isolated from the real home."""

    def setUp(self) -> None:
        """Creates the project and its remote, without running `init`."""
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            self.fail("clients run on loopback only: start these tests with tests/hosts/run.py")
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.home, self.repo = self.root / "home", self.root / "repo"
        self.remote, bin_directory = self.root / "remote.git", self.root / "bin"
        for directory in (self.home / "tmp", self.repo, bin_directory):
            directory.mkdir(parents=True)
        (bin_directory / "git-harmonia").symlink_to(BINARY.resolve(strict=True))
        for name in ("git", "node"):
            (bin_directory / name).symlink_to(shutil.which(name) or self.fail(f"needs {name}"))
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "PATH": f"{bin_directory}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n"
        )
        for path, text in PROJECT_FILES.items():
            self.write_file(path, text)
        self.sh("git init -q && git init -q --bare ../remote.git")
        self.sh(f"git remote add origin {self.remote}")
        self.sh("git add -A && git commit -qm Start && git push -qu origin main")

    def init_harmonia(self) -> None:
        """Runs `init` and `trust`, commits the result to the trunk, and creates branch `work`."""
        self.sh("git harmonia init")
        self.trust_commands()
        self.sh("git add -A && git commit -q --allow-empty -m 'Adopt Harmonia'")
        # The remote fetches it, so that the set-up does not depend on the gate under test.
        self.sh(f"git -C {self.remote} fetch -q {self.repo} main:main && git fetch -q")
        self.sh("git switch -qc work")

    def trust_commands(self) -> None:
        """Consents to the commands of the policy in the working tree."""
        trust_output = self.run_shell("git harmonia trust")
        digest = re.search(r"--digest (\w+)", trust_output.stdout + trust_output.stderr)
        self.sh(f"git harmonia trust --digest {digest[1] if digest else self.fail(trust_output)}")

    def write_file(self, path: str, text: str) -> None:
        """Writes a file in the repository."""
        (self.repo / path).parent.mkdir(parents=True, exist_ok=True)
        (self.repo / path).write_text(text)

    def run_shell(self, command: str) -> subprocess.CompletedProcess[str]:
        """Runs a command in the repository, outside any client and with no terminal."""
        return self.spawn(["sh", "-c", command], {})

    def sh(self, command: str) -> str:
        """Runs a command that must succeed, and returns its output."""
        process = self.run_shell(command)
        self.assertEqual(process.returncode, 0, process)
        return process.stdout

    def spawn(self, argv: list[str], env: dict[str, str]) -> subprocess.CompletedProcess[str]:
        """Runs a program in a process group of its own, and kills the group on exit."""
        with (
            tempfile.TemporaryFile("w+") as out,
            tempfile.TemporaryFile("w+") as err,
            subprocess.Popen(
                argv,
                cwd=self.repo,
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            ) as child,
        ):
            try:
                code = child.wait(TIMEOUT_SECONDS)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(argv, code, out.read(), err.read())

    def run_client(
        self, host: str, prompt: str, agents: list[Agent], *flags: str, wrapper: Sequence[str] = ()
    ) -> str:
        """Sends `prompt` to a headless client whose model is `agents`. Returns its stdout.

        `wrapper` is a command that receives the client's command line as arguments.
        """
        client = CLIENTS[host]
        with serve_agents(agents) as url:
            env, argv = client.command(LaunchConfig(self.home, self.repo, url, prompt))
            self.write_launcher(host, url)
            process = self.spawn([*wrapper, str(client.program), *argv, *flags], env)
        self.assertEqual(process.returncode, 0, process)
        return process.stdout

    def write_launcher(self, host: str, url: str) -> None:
        """Puts the client on PATH under its own name, configured for the model at `url`."""
        client = CLIENTS[host]
        env, argv = client.command(LaunchConfig(self.home, self.repo, url, ""))
        # Codex takes its provider as options, and Gemini would ask the model to choose a model.
        options = {"codex": argv[1:-1], "gemini": ["--model", "gemini-2.5-pro"]}.get(host, [])
        command = shlex.join(["env", *map("=".join, env.items()), str(client.program)])
        launcher = self.root / "bin" / host
        launcher.write_text(f'#!/bin/sh\nexec {command} "$@" {shlex.join(options)}\n')
        launcher.chmod(0o755)

    def run_review(self, host: str, reviewer: Agent) -> subprocess.CompletedProcess[str]:
        """Runs `review` with the preset of `host`, whose model is `reviewer`."""
        with serve_agents([reviewer]) as url:
            self.write_launcher(host, url)
            return self.run_shell(f"git harmonia review --agent {host}")

    def get_status(self) -> Json:
        """Returns the parsed output of `status --json`."""
        status: Json = json.loads(self.sh("git harmonia status --json"))
        return status

    def get_claim_state(self, name: str) -> str:
        """Returns the state of the claim `name`."""
        states = {claim["name"]: str(claim["state"]) for claim in self.get_status()["claims"]}
        return states.get(name, "missing")

    def is_pushed(self) -> bool:
        """Returns whether the remote has the branch `work`."""
        return bool(self.sh("git ls-remote origin refs/heads/work"))
