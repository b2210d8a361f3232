#!/usr/bin/env python3
"""Builds one platform's wheel, npm packages and archive, and their checksums.

Needs Rust, npm and the packages in requirements.txt.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
NAME: str = CRATE["name"]
# Node's names for the operating system and the processor of each Rust target.
NODE_PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
    "x86_64-pc-windows-msvc": ("win32", "x64"),
}


def build_wheel(target: str, profile: str, output_directory: Path) -> Path:
    """Compiles the executable into a wheel. On Linux, Zig links it against glibc 2.17."""
    command = [sys.executable, "-m", "maturin", "build", "--target", target, "--profile", profile]
    if "linux" in target:
        command += ["--zig", "--compatibility", "manylinux2014"]
    subprocess.run([*command, "--out", output_directory], cwd=ROOT, check=True)
    (wheel,) = output_directory.glob("*.whl")
    return wheel


def extract_executable(wheel: Path, output_directory: Path) -> Path:
    """Copies the executable out of `wheel`, so that every package contains the same bytes."""
    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if ".data/scripts/" in name)
        executable = output_directory / Path(member).name
        executable.write_bytes(archive.read(member))
    executable.chmod(0o755)
    return executable


def pack_npm_package(fields: dict[str, object], program: Path, output_directory: Path) -> None:
    """Packs a package that has `program` in its `bin` directory and `fields` in its manifest."""
    common_keys = ("version", "description", "license", "keywords")
    manifest = {key: CRATE[key] for key in common_keys} | fields
    with tempfile.TemporaryDirectory() as temp_directory:
        package = Path(temp_directory)
        (package / "bin").mkdir()
        shutil.copy(program, package / "bin")
        for name in ("LICENSE", "README.md"):
            shutil.copy(ROOT / name, package)
        (package / "package.json").write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        npm = shutil.which("npm") or sys.exit("error: npm is not on PATH")
        command: list[str | Path] = [
            npm,
            "pack",
            "--silent",
            "--pack-destination",
            output_directory,
        ]
        subprocess.run(command, cwd=package, check=True)


def build_npm_packages(target: str, executable: Path, output_directory: Path) -> None:
    """Packs `executable`, and the launcher that depends on a package for each platform."""
    system, processor = NODE_PLATFORMS[target]
    platform_fields: dict[str, object] = {
        "name": f"{NAME}-{system}-{processor}",
        "os": [system],
        "cpu": [processor],
        "preferUnplugged": True,
    }
    if system == "linux":
        platform_fields["libc"] = ["glibc"]
    pack_npm_package(platform_fields, executable, output_directory)
    launcher_fields: dict[str, object] = {
        "name": NAME,
        "bin": {NAME: "bin/launcher.mjs"},
        "engines": {"node": ">=26"},
        "optionalDependencies": {
            "-".join((NAME, *platform)): CRATE["version"] for platform in NODE_PLATFORMS.values()
        },
    }
    pack_npm_package(launcher_fields, ROOT / "packaging/launcher.mjs", output_directory)


def build_archive(target: str, executable: Path, output_directory: Path) -> None:
    """Writes the archive that CI jobs download."""
    with tarfile.open(output_directory / f"{NAME}-{target}.tar.gz", "w:gz") as archive:
        for path in (executable, ROOT / "LICENSE"):
            archive.add(path, path.name)


def write_checksums(directory: Path) -> None:
    """Lists the packages in `directory` in the format of `sha256sum`."""
    paths = sorted(path for path in directory.iterdir() if path.suffix in (".whl", ".tgz", ".gz"))
    lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in paths]
    (directory / "SHA256SUMS").write_text("".join(lines), encoding="utf-8", newline="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=NODE_PLATFORMS, help="default: this machine's")
    parser.add_argument("--profile", default="dist", help="the Cargo profile (default: dist)")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="default: dist")
    arguments = parser.parse_args()
    host_command = ["rustc", "--print", "host-tuple"]
    target = arguments.target or subprocess.check_output(host_command, text=True).strip()
    if target not in NODE_PLATFORMS:
        parser.error(f"there are no packages for {target}")

    output_directory = arguments.out.resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temp_directory:
        wheel = build_wheel(target, arguments.profile, Path(temp_directory))
        executable = extract_executable(wheel, Path(temp_directory))
        shutil.copy(wheel, output_directory)
        build_npm_packages(target, executable, output_directory)
        build_archive(target, executable, output_directory)
    write_checksums(output_directory)


if __name__ == "__main__":
    main()
