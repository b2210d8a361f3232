//! The demo, which runs real commands in temporary repositories with temporary home directories.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use Actor::{Agent, Alice, Bob};
use tempfile::TempDir;

use crate::error::{Context, Error, Result};
use crate::{env, platform, process};

/// The user who runs a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Actor {
    /// The person who owns the work, at a terminal.
    Alice,
    /// Her coding agent, with no terminal.
    Agent,
    /// A teammate on another machine.
    Bob,
}

/// An actor, a command and its expected exit code.
pub(crate) struct DemoStep(pub Actor, pub &'static str, i32);

/// A caption and its steps.
pub(crate) struct DemoSection(pub &'static str, pub &'static [DemoStep]);

/// Creates the demo's initial project.
const SETUP_STEP: DemoStep = DemoStep(
    Alice,
    r#"set -e
    git init -q --bare ../remote.git
    git init -q
    git remote add origin ../remote.git
    mkdir .harmonia
    echo 'echo "Hello, world"' > greet.sh
    echo '[ "$(sh greet.sh)" = "Hello, world" ]' > test.sh
    echo 'test: sh test.sh' > .harmonia/project.yaml
    git harmonia key > .harmonia/signers
    git add -A
    git commit -q -m 'Greet the world'
    git push -q -u origin main"#,
    0,
);

/// The sections of the demo, in order.
pub(crate) const DEMO_SCRIPT: &[DemoSection] = &[
    DemoSection(
        "Alice sets up her clone, and agrees to the project's one gate.",
        &[DemoStep(Alice, "git harmonia init", 0)],
    ),
    DemoSection(
        "Her agent starts a task, says how to tell that it is done, and writes the code.",
        &[
            DemoStep(Agent, "git harmonia start 'Greet by name'", 0),
            DemoStep(
                Agent,
                "git harmonia put scope <<'END'\n## Success Criteria\n\
                 - run: sh greet.sh Ada | grep -x 'Hello, Ada'\nEND",
                0,
            ),
            DemoStep(Agent, r#"echo 'echo "Hello, ${1:-world}"' > greet.sh"#, 0),
            DemoStep(Agent, "git commit -q -a -m 'Greet by name'", 0),
        ],
    ),
    DemoSection(
        "The change has no evidence yet, so the push is refused.",
        &[DemoStep(Agent, "git push -q", 1)],
    ),
    DemoSection(
        "The gates run and the change is reviewed. Each leaves a signed record on this exact tree.",
        &[
            DemoStep(Agent, "git harmonia check", 0),
            DemoStep(Agent, "git harmonia diff", 0),
            DemoStep(
                Agent,
                "git harmonia verdict pass -m 'Greets by name and keeps the default.'",
                0,
            ),
        ],
    ),
    DemoSection(
        "Only a person can accept it.",
        &[DemoStep(Agent, "git harmonia accept", 1), DemoStep(Alice, "git harmonia accept", 0)],
    ),
    DemoSection(
        "One more edit makes all of the evidence stale.",
        &[
            DemoStep(Agent, "echo '# an afterthought' >> greet.sh", 0),
            DemoStep(Agent, "git harmonia status", 0),
        ],
    ),
    DemoSection(
        "Without that edit, the push is accepted and takes the evidence along.",
        &[DemoStep(Agent, "git restore greet.sh", 0), DemoStep(Agent, "git push -q", 0)],
    ),
    DemoSection(
        "Bob reads and verifies the evidence in a second clone.",
        &[
            DemoStep(Bob, "git clone -q ../remote.git . && git harmonia init > /dev/null", 0),
            DemoStep(Bob, "git harmonia log", 0),
            DemoStep(Bob, "git harmonia verify --base HEAD~1", 0),
        ],
    ),
];

impl Actor {
    /// Returns the name shown in the prompt.
    pub(crate) fn name(self) -> &'static str {
        if self == Agent { "agent" } else { self.machine_name() }
    }

    fn machine_name(self) -> &'static str {
        if self == Bob { "bob" } else { "alice" }
    }
}

/// The demo's temporary directory, which is removed on drop.
pub(crate) struct DemoSandbox(TempDir);

impl DemoSandbox {
    /// Creates the home directories, the remote and Alice's project. `binary` is linked as
    /// `git-harmonia`.
    pub(crate) fn new(binary: &Path) -> Result<Self> {
        let build = || {
            let directory = TempDir::with_prefix("harmonia-demo-")?;
            let root = directory.path();
            fs::create_dir(root.join("bin"))?;
            platform::create_link(binary, root.join("bin/git-harmonia"))?;
            for name in [Alice.machine_name(), Bob.machine_name()] {
                let home = root.join(format!("home-{name}"));
                fs::create_dir(root.join(name))?;
                fs::create_dir(&home)?;
                let user = format!("[user]\nname = {name}\nemail = {name}@example.com\n");
                fs::write(home.join(".gitconfig"), user + "[init]\ndefaultBranch = main\n")?;
            }
            Ok::<_, std::io::Error>(Self(directory))
        };
        let sandbox = build().context("create a temporary directory")?;
        sandbox.run_step(&SETUP_STEP)?;
        Ok(sandbox)
    }

    /// Runs a step and returns its output. Fails if the exit code is not the expected one.
    pub(crate) fn run_step(
        &self,
        &DemoStep(actor, command, expected_code): &DemoStep,
    ) -> Result<String> {
        let directory = self.0.path().join(actor.machine_name());
        let env = self.build_environment(actor);
        let (status, output_text) = if actor == Alice {
            crate::platform::run_in_pty(command, &directory, &env)?
        } else {
            let mut shell =
                process::build_shell_command(&format!("exec 2>&1\n{command}"), &directory);
            let output = process::capture_output(shell.env_clear().envs(env), b"")?;
            (output.status, output.stdout)
        };
        let output_text =
            String::from_utf8_lossy(&output_text).replace('\r', "").trim_end().to_owned();
        if status.code() == Some(expected_code) {
            return Ok(output_text);
        }
        Err(Error::indeterminate(format!(
            "demo command `{command}` ended with {status}; expected exit code {expected_code}:\n{output_text}"
        )))
    }

    /// Returns the environment of `actor`. Only `PATH` is inherited, to exclude the user's keys,
    /// configuration and hooks.
    fn build_environment(&self, actor: Actor) -> Vec<(&'static str, OsString)> {
        let mut path = self.0.path().join("bin").into_os_string();
        path.push(":");
        path.push(env::var("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
        let mut env = vec![
            ("PATH", path),
            ("HOME", self.0.path().join(format!("home-{}", actor.machine_name())).into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("CLICOLOR_FORCE", "1".into()),
        ];
        env.extend((actor == Agent).then(|| ("HARMONIA_AGENT", "demo".into())));
        env
    }

    /// Keeps the temporary directory and returns its path.
    pub(crate) fn persist(self) -> std::path::PathBuf {
        self.0.keep()
    }
}
