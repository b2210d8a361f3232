//! Tests that the documentation matches the product.

mod commands;

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};

use crate::sandbox::TestUser;

fn resolve_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read_file(path: &str) -> String {
    fs::read_to_string(resolve_path(path)).unwrap()
}

fn extract_code_blocks(page: &str, language: &str) -> Vec<String> {
    let fragments =
        page.split(&format!("```{language}\n")).skip(1).map(str::to_owned).collect::<Vec<_>>();
    fragments.iter().map(|fragment| fragment.split("```").next().unwrap().to_owned()).collect()
}

fn list_pages() -> Vec<String> {
    let names = fs::read_dir(resolve_path("docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    names
        .filter(|name| name.ends_with(".md"))
        .chain(["README.md", "CONTRIBUTING.md"].map(String::from))
        .collect()
}

/// Asserts that the file at `path` contains `expected`, or writes it if `HARMONIA_UPDATE_DOCS` is
/// set.
pub fn assert_generated_file(path: &str, expected: &str) {
    if std::env::var_os("HARMONIA_UPDATE_DOCS").is_some() {
        return fs::write(resolve_path(path), expected).unwrap();
    }
    assert!(read_file(path) == expected, "{path}: run `HARMONIA_UPDATE_DOCS=1 cargo test docs`");
}

/// Creates a project with a test and a remote, where `init` has not run.
fn setup_uninitialized_project() -> TestUser {
    let alice = TestUser::in_repo();
    alice.write_file("Makefile", "test:\n\ttrue\n").commit_all("Add a test");
    alice.sh("git init -q --bare ../remote.git && git remote add origin ../remote.git && git push -u origin main").assert_ok();
    alice
}

#[test]
fn readme_commands_run_verbatim() {
    // Stub out `cargo`: the binary is already built, and its tests are already running.
    let script = format!(
        "set -e\ncargo() {{ :; }}\n{}",
        extract_code_blocks(&read_file("README.md"), "sh").concat()
    );
    let alice = setup_uninitialized_project();
    alice.run_in_pty(&script, &"y\n".repeat(20)).assert_ok().assert_contains("/harmonia:");
    alice.run("doctor").assert_ok().assert_contains("no problems found");
    alice.commit_all("Adopt").as_agent().git("push").assert_exit_code(1);
}

#[test]
fn guide_commands_run_verbatim() {
    let alice = setup_uninitialized_project();
    let script =
        format!("set -e\n{}", extract_code_blocks(&read_file("docs/guide.md"), "sh").concat());
    alice
        .with_env("GIT_PAGER", "cat")
        .run_in_pty(&script, "y\ny\ny\n")
        .assert_ok()
        .assert_contains("+Hello");
    alice.create_teammate("bob").run("verify origin/greeting").assert_ok();
}

#[test]
fn all_links_resolve_to_file_and_heading() {
    for page in list_pages() {
        for event in Parser::new(&read_file(&page)) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            if dest_url.contains("://") {
                continue;
            }
            let (path, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if path.is_empty() {
                resolve_path(&page)
            } else {
                resolve_path(&page).with_file_name(path)
            };
            let slugify = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', ',', '\''], "")
            };
            let has_anchor = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slugify(line) == anchor)
            };
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{page}: {dest_url}");
        }
    }
}
