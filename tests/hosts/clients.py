"""The real agent clients: which version of each, and how to point it at the scripted model."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CLIENTS_DIRECTORY = Path(os.environ.get("HARMONIA_TEST_CLIENTS", CHECKOUT / "target" / "clients"))
API_KEY = "sk-made-up-key-for-the-scripted-model"


@dataclass
class LaunchConfig:
    """One headless run of a client."""

    home: Path
    repo: Path
    url: str
    prompt: str

    def write_default_config(self, name: str, text: str) -> None:
        """Writes the file `name` under the home directory, unless it exists."""
        path = self.home / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


# The client's environment and its arguments.
Command = tuple[dict[str, str], list[str]]


def build_claude_command(launch: LaunchConfig) -> Command:
    """Claude Code."""
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [API_KEY[-20:]], "rejected": []},
        "projects": {str(launch.repo): {"hasTrustDialogAccepted": True}},
    }
    launch.write_default_config(".claude.json", json.dumps(state))
    disabled_features = [
        "DISABLE_AUTOUPDATER",
        "DISABLE_TELEMETRY",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    ]
    env = {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": launch.url} | dict.fromkeys(
        disabled_features, "1"
    )
    return env, ["-p", launch.prompt]


def build_opencode_command(launch: LaunchConfig) -> Command:
    """OpenCode."""
    options = {"baseURL": f"{launch.url}/v1", "apiKey": API_KEY}
    provider = {"npm": "@ai-sdk/anthropic", "models": {"model": {}}, "options": options}
    config = {
        "model": "mock/model",
        "small_model": "mock/model",
        "share": "disabled",
        "provider": {"mock": provider},
    }
    disabled_features = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "npm_config_offline": "true"}
    return env | {f"OPENCODE_DISABLE_{name}": "1" for name in disabled_features}, [
        "run",
        launch.prompt,
    ]


def build_codex_command(launch: LaunchConfig) -> Command:
    """Codex CLI."""
    launch.write_default_config(
        ".codex/config.toml", f'[projects."{launch.repo}"]\ntrust_level = "trusted"\n'
    )
    settings = [
        'model_provider="mock"',
        f'model_providers.mock={{name="mock",base_url="{launch.url}/v1",env_key="MOCK_KEY"}}',
        "check_for_update_on_startup=false",
        "analytics.enabled=false",
    ]
    return {"MOCK_KEY": API_KEY}, ["exec", *(w for s in settings for w in ("-c", s)), launch.prompt]


def build_gemini_command(launch: LaunchConfig) -> Command:
    """Gemini CLI."""
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "telemetry": {"enabled": False},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    launch.write_default_config(".gemini/settings.json", json.dumps(settings))
    launch.write_default_config(
        ".gemini/trustedFolders.json", json.dumps({str(launch.repo): "TRUST_FOLDER"})
    )
    return {"GEMINI_API_KEY": API_KEY, "GOOGLE_GEMINI_BASE_URL": launch.url}, ["-p", launch.prompt]


def build_qwen_command(launch: LaunchConfig) -> Command:
    """Qwen Code."""
    settings = {
        "security": {"auth": {"selectedType": "anthropic"}, "folderTrust": {"enabled": True}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "memory": {"enableManagedAutoMemory": False},
    }
    launch.write_default_config(".qwen/settings.json", json.dumps(settings))
    launch.write_default_config(
        ".qwen/trustedFolders.json", json.dumps({str(launch.repo): "TRUST_FOLDER"})
    )
    env = {
        "ANTHROPIC_API_KEY": API_KEY,
        "ANTHROPIC_BASE_URL": launch.url,
        "ANTHROPIC_MODEL": "claude-sonnet-4-5",
    }
    return env, ["-p", launch.prompt]


def build_copilot_command(launch: LaunchConfig) -> Command:
    """Copilot CLI."""
    launch.write_default_config(
        ".copilot/config.json", json.dumps({"trustedFolders": [str(launch.repo)]})
    )
    env = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_MODEL": "claude-sonnet-4.5",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": launch.url,
        "COPILOT_PROVIDER_API_KEY": API_KEY,
    }
    return env, ["-p", launch.prompt]


@dataclass
class Client:
    """A host's client, as published on npm."""

    name: str
    package: str
    version: str
    command: Callable[[LaunchConfig], Command]

    @property
    def directory(self) -> Path:
        """The directory that `run.py` installs the client in."""
        return CLIENTS_DIRECTORY / f"{self.name}-{self.version}"

    @property
    def program(self) -> Path:
        """Its executable."""
        return self.directory / "node_modules" / ".bin" / self.name


CLIENTS = {
    client.name: client
    for client in [
        Client("claude", "@anthropic-ai/claude-code", "2.1.359", build_claude_command),
        Client("opencode", "opencode-ai", "1.19.6", build_opencode_command),
        Client("codex", "@openai/codex", "0.177.4", build_codex_command),
        Client("gemini", "@google/gemini-cli", "0.72.0", build_gemini_command),
        Client("copilot", "@github/copilot", "1.0.102", build_copilot_command),
        Client("qwen", "@qwen-code/qwen-code", "0.35.1", build_qwen_command),
    ]
}
