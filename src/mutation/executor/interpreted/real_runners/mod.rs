//! Runs mutants with the real runners that `.ci/steps/25-runners.sh` installs.

mod javascript;
mod python;

use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use crate::mutation::executor::interface::{
    Executor, Outcome, Preparation, Reach, RunRequest, TestMap, Workspace,
};
use crate::mutation::mutant::{Mutant, NodeKind, Operator};
use crate::{env, files, platform};

/// A file's path, the text of one of its nodes, the node's kind, its replacement, and the result.
type Case = (&'static str, &'static str, NodeKind, &'static str, &'static str);

struct Project {
    workspace: Workspace,
    directory: TempDir,
}

impl Project {
    fn new(script: &str, sources: &[(&str, &str)]) -> Self {
        let directory = TempDir::with_prefix("mutation test ").unwrap();
        let base = dunce::canonicalize(directory.path()).unwrap();
        let [root, scratch_directory, output_directory] = ["root", "scratch", "out"].map(|name| {
            std::fs::create_dir(base.join(name)).unwrap();
            base.join(name)
        });
        for (path, text) in sources {
            files::write_atomic(&root.join(path), text).unwrap();
        }
        let tools = env::var("RUNNER_TOOLS").unwrap();
        platform::create_link(Path::new(&tools).join("node_modules"), root.join("node_modules"))
            .unwrap();
        let mut paths: Vec<_> = sources.iter().map(|(path, _)| (*path).to_owned()).collect();
        paths.sort();
        let workspace = Workspace {
            root,
            paths,
            script: script.into(),
            timeout: Duration::from_secs(300),
            variables: vec![("HARMONIA_OUT".into(), Some(output_directory.into()))],
            scratch_directory,
            cache_directory: base.join("cache"),
        };
        Self { workspace, directory }
    }

    fn prepare(&self, cases: &[Case]) -> Preparation {
        let build_mutant = |&(path, original, node_kind, replacement, _): &Case| {
            let source = std::fs::read_to_string(self.workspace.root.join(path)).unwrap();
            let start = source.find(original).unwrap();
            Mutant {
                path: path.into(),
                range: start..start + original.len(),
                line: 1,
                replacement: replacement.into(),
                operator: Operator::Constant,
                node_kind,
                function: None,
            }
        };
        let mutants: Vec<_> = cases.iter().map(build_mutant).collect();
        super::prepare_executor(&self.workspace, &mutants, cases[0].0.ends_with(".py")).unwrap()
    }

    /// Asserts the result of each of `cases`, in order and with one executor.
    fn assert_results(&self, cases: &[Case]) -> (Box<dyn Executor>, TestMap) {
        let (mut executor, map) = match self.prepare(cases) {
            Preparation::Ready(executor, map) => (executor, map),
            Preparation::Unsupported(reason) | Preparation::ForeignCode(reason) => {
                panic!("{reason}")
            }
        };
        let format_row =
            |case: &Case, result: &str| format!("{} -> {}: {result}\n", case.1, case.3);
        let rows: String = (cases.iter().enumerate())
            .map(|(mutant, case)| format_row(case, &run_mutant(&mut *executor, &map, mutant)))
            .collect();
        let expected_rows: String = cases.iter().map(|case| format_row(case, case.4)).collect();
        assert!(
            rows == expected_rows,
            "{}:\n{rows}\nexpected:\n{expected_rows}",
            self.workspace.script
        );
        (executor, map)
    }

    /// Asserts that no process has the project's directory in its command line.
    fn assert_no_process(&self) {
        let output =
            platform::new_command("ps").args(["-A", "-ww", "-o", "command="]).output().unwrap();
        let name = self.directory.path().file_name().unwrap().to_str().unwrap();
        let commands = String::from_utf8_lossy(&output.stdout);
        assert_eq!(commands.lines().find(|line| line.contains(name)), None);
    }
}

/// Returns the result of `mutant`. A test that kills it must pass two control runs.
fn run_mutant(executor: &mut dyn Executor, map: &TestMap, mutant: usize) -> String {
    let tests = match &map.reach[mutant] {
        Reach::Tests(tests) if tests.is_empty() => return "uncovered".into(),
        Reach::Tests(tests) => tests,
        reach => return format!("{reach:?}"),
    };
    let request = RunRequest { mutant: Some(mutant), tests, timeout: Duration::from_secs(30) };
    match executor.run_tests(request).unwrap() {
        Outcome::Killed(test) => {
            for _ in 0..2 {
                let control = RunRequest { mutant: None, tests: &[test], ..request };
                assert_eq!(executor.run_tests(control).unwrap(), Outcome::Survived);
            }
            "Killed".into()
        }
        outcome => format!("{outcome:?}"),
    }
}
