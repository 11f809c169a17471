"""Where people keep credentials, so that the sandbox can hide them."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from ..contract.secrets import looks_secret

_IN_HOME = """
    .ssh .gnupg .netrc .git-credentials .git-credential-cache .cache/git/credential .password-store .1password
    .pgpass .my.cnf .mylogin.cnf .vault-token .secrets .pki .local/share/keyrings
    .aws .azure .gsutil .boto .s3cfg .oci .kube .docker .colima .lima .orbstack .fly .databrickscfg
    .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json
    .pypirc .local/share/python_keyring .local/share/uv/credentials .cargo/credentials .cargo/credentials.toml
    .gem/credentials .m2/settings.xml .m2/settings-security.xml .composer/auth.json .nuget/NuGet .kaggle
    .cache/huggingface/token .cache/huggingface/stored_tokens .huggingface
    .claude .claude.json .claude.json.backup .codex .gemini .qwen .cursor .copilot .continue .aider.conf.yml
    .anthropic .openai .local/share/opencode .local/share/amp
    .bash_history .zsh_history .python_history .psql_history .node_repl_history .local/share/fish .mozilla
    Library/Keychains Library/Cookies Library/Safari
"""
_IN_CONFIG = """
    nextleg git/credentials gh hub glab-cli gcloud doctl rclone op sops containers/auth.json pypoetry/auth.toml
    configstore anthropic claude github-copilot goose opencode io.datasette.llm
    google-chrome chromium BraveSoftware Google/Chrome Firefox
"""
_ON_THE_SYSTEM = "/etc/shadow /etc/shadow- /etc/gshadow /etc/ssl/private"
# These mix credentials with settings that tools need, such as the address of a package mirror.
_SETTINGS_IN_HOME = """
    .npmrc .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .condarc .cargo/config.toml .gradle/gradle.properties
    .bundle/config .gitconfig .profile .bashrc .bash_profile .zshrc .zshenv .zprofile
"""
_SETTINGS_IN_CONFIG = "pip/pip.conf uv/uv.toml git/config pnpm/rc"
_SETTINGS_VARIABLES = ("NPM_CONFIG_USERCONFIG", "PIP_CONFIG_FILE", "UV_CONFIG_FILE", "GIT_CONFIG_GLOBAL")
POINTERS = {
    *("SSH_AUTH_SOCK", "GNUPGHOME", "KRB5CCNAME", "XAUTHORITY", "XDG_RUNTIME_DIR", "NETRC", "PGPASSFILE"),
    *("KUBECONFIG", "DOCKER_CONFIG", "AWS_CONFIG_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG", "GH_CONFIG_DIR"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME"),
}
"""Variables that say where credentials are, though their names do not look secret."""

_ASSIGNMENT = re.compile(
    rb"""(?imx) ^ ( [ \t]* (?:export[ \t]+)?
                    [^\s=#]*? (?:token|secret|password|passwd|_auth|authident|apikey|_key|extraheader) \w*
                    [ \t]* [=:] [ \t]* )
                (?! [ \t] | ["']?\$ ) \S [^\r\n]*"""
)
_URL_LOGIN = re.compile(rb"(?<=://)(?!git@|\$)[^/\s@]+@")


def credential_paths(granted: Collection[str] = ()) -> list[Path]:
    """Files and folders to hide. One that a `granted` variable points at is not listed for that variable."""
    paths = [Path.home() / name for name in _IN_HOME.split()]
    paths += [folder / name for folder in _config_folders() for name in _IN_CONFIG.split()]
    paths += [*map(Path, _ON_THE_SYSTEM.split()), *dotenv_files(Path.home())]
    for name in os.environ.keys() - granted:
        # A secret-looking name may point at any folder, such as a cache of tokens. Only a file is a key.
        paths += [path for path in pointed_at(name) if name in POINTERS or not os.path.isdir(path)]  # noqa: PTH112
    return paths


def dotenv_files(folder: Path) -> list[Path]:
    """A folder of that name is a virtualenv."""
    return [path for path in folder.glob(".env*") if path.is_file()]


def pointed_at(name: str) -> list[Path]:
    """The paths in the value of a variable that has to do with credentials."""
    value = os.environ.get(name, "")
    if name not in POINTERS and not looks_secret(name, value):
        return []
    paths = [Path(part) for part in value.split(os.pathsep) if part.startswith("/") and not part.startswith("//")]
    return [path for path in paths if not Path.home().is_relative_to(path)]


def settings_paths() -> list[Path]:
    paths = [Path.home() / name for name in _SETTINGS_IN_HOME.split()]
    paths += [folder / name for folder in _config_folders() for name in _SETTINGS_IN_CONFIG.split()]
    return [*paths, Path("/etc/pip.conf"), *(Path(os.environ[n]) for n in _SETTINGS_VARIABLES if n in os.environ)]


def without_credentials(settings: bytes) -> bytes:
    """A settings file with its secret values blanked. A value such as `${NPM_TOKEN}` is no secret, and stays."""
    return _URL_LOGIN.sub(b"", _ASSIGNMENT.sub(rb'\1""', settings))


def _config_folders() -> list[Path]:
    chosen = [Path(folder)] if (folder := os.environ.get("XDG_CONFIG_HOME")) else []
    return [*chosen, Path.home() / ".config", Path.home() / "Library/Application Support"]
