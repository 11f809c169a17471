"""Credentials that stay hidden inside a folder that the sandbox shows, and settings that are shown without them."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from nextleg.orchestrator.contract.secrets import looks_secret

_IN_HOME = """
    .ssh .gnupg .netrc .git-credentials .git-credential-cache .cache/git/credential .password-store .1password
    .pgpass .my.cnf .mylogin.cnf .vault-token .secrets .pki .local/share/keyrings
    .aws .azure .gsutil .boto .s3cfg .oci .kube .docker .colima .lima .orbstack .fly .databrickscfg
    .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json
    .pypirc .local/share/python_keyring .local/share/uv/credentials .cargo/credentials .cargo/credentials.toml
    .gem/credentials .m2/settings-security.xml .composer/auth.json .nuget/NuGet .kaggle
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
# These mix credentials with settings that tools need, such as the address of a package mirror.
_SETTINGS_IN_HOME = """
    .npmrc .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .condarc .cargo/config.toml .gradle/gradle.properties
    .bundle/config .gemrc .mambarc .m2/settings.xml .m2/toolchains.xml .gitconfig
"""
_SETTINGS_IN_CONFIG = """
    pip/pip.conf uv/uv.toml pypoetry/config.toml pnpm/rc go/env mise/config.toml git/config git/ignore
"""
_SETTINGS_ON_THE_SYSTEM = """
    /etc/pip.conf /etc/npmrc /etc/gitconfig /etc/maven/settings.xml /usr/etc/npmrc /usr/local/etc/npmrc
    /opt/homebrew/etc/npmrc
"""
_SETTINGS_ANYWHERE = (".npmrc", "npmrc", ".yarnrc.yml", "pip.conf", ".condarc", "settings.xml", "gradle.properties")
_SHELL_SETTINGS = ".profile .bashrc .bash_profile .zshrc .zshenv .zprofile"
SETTINGS_VARIABLES = ("NPM_CONFIG_USERCONFIG", "PIP_CONFIG_FILE", "UV_CONFIG_FILE", "CONDARC", "GIT_CONFIG_GLOBAL")
POINTERS = {
    *("SSH_AUTH_SOCK", "GNUPGHOME", "KRB5CCNAME", "XAUTHORITY", "XDG_RUNTIME_DIR", "NETRC", "PGPASSFILE"),
    *("KUBECONFIG", "DOCKER_CONFIG", "AWS_CONFIG_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG", "GH_CONFIG_DIR"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME"),
}
"""Variables that say where credentials are, though their names do not look secret."""

_ASSIGNMENT = re.compile(
    rb"""(?imx) ^ ( [ \t]* (?:export[ \t]+)?
                    [^\s=#<]*? (?:token|secret|password|passwd|_auth|authident|apikey|_key|extraheader) \w*
                    [ \t]* [=:] [ \t]* )
                (?! [ \t] | ["']?\$ ) \S [^\r\n]*"""
)
_URL_LOGIN = re.compile(rb"(?<=://)(?!git@|\$)[^/\s@]+@")
_XML_SECRET = re.compile(
    rb"(?is)(<(password|passphrase|privateKey|httpHeaders|[\w.-]*(?:token|secret))>)(?!\$\{).*?(?=</\2>)"
)
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__", "objects", "conda-meta", "pkgs", "include"}


def credential_paths(granted: Collection[str] = ()) -> list[Path]:
    """List files and folders to hide. One that a `granted` variable points at is not listed for that variable."""
    paths = [Path.home() / name for name in _IN_HOME.split()]
    paths += [folder / name for folder in _config_folders() for name in _IN_CONFIG.split()]
    paths += [*(Path.home() / name for name in _SHELL_SETTINGS.split()), *_private_in_etc()]
    for name in os.environ.keys() - granted:
        # A secret-looking name may point at any folder, such as a cache of tokens. Only a file is a key.
        paths += [path for path in pointed_at(name) if name in POINTERS or not os.path.isdir(path)]  # noqa: PTH112
    return paths


@cache
def _private_in_etc() -> list[Path]:
    """List what this user may read in /etc and others may not. For root, that is every password."""
    paths = []
    for folder, subfolders, files in os.walk("/etc"):
        for path in (Path(folder, name) for name in (*subfolders, *files)):
            with suppress(OSError):
                if not path.lstat().st_mode & stat.S_IROTH and os.access(path, os.R_OK):
                    paths.append(path)
    return paths


def is_dotenv(name: str) -> bool:
    return name.startswith((".env.", ".env-")) or name.endswith((".env", ".envrc"))


def project_secrets(folder: Path, most: int = 1000) -> Iterator[Path]:
    """Yield the .env files and the settings files in a folder, from its `most` highest folders."""
    queue = [] if folder.name in _NOT_SEARCHED else [folder]
    for place in islice(queue, most):
        with suppress(OSError), os.scandir(place) as entries:
            for entry in islice(entries, 5000):
                if entry.is_file(follow_symlinks=False):
                    if is_dotenv(entry.name) or entry.name in _SETTINGS_ANYWHERE:
                        yield Path(entry)
                elif entry.is_symlink():
                    continue
                elif entry.name == ".git":
                    yield Path(entry, "config")
                elif entry.name not in _NOT_SEARCHED:
                    queue.append(Path(entry))


def pointed_at(name: str) -> list[Path]:
    """Return the paths in the value of a variable that has to do with credentials."""
    value = os.environ.get(name, "")
    if name not in POINTERS and not looks_secret(name, value):
        return []
    paths = [Path(part) for part in value.split(os.pathsep) if part.startswith("/") and not part.startswith("//")]
    return [path for path in paths if not Path.home().is_relative_to(path)]


def settings_paths() -> list[Path]:
    paths = [Path.home() / name for name in _SETTINGS_IN_HOME.split()]
    paths += [folder / name for folder in _config_folders() for name in _SETTINGS_IN_CONFIG.split()]
    paths += map(Path, _SETTINGS_ON_THE_SYSTEM.split())
    paths += [Path(folder, "config.toml")] if (folder := os.environ.get("CARGO_HOME")) else []
    paths += [Path(os.environ[name]) for name in SETTINGS_VARIABLES if name in os.environ]
    return list(filter(os.path.isfile, paths))


def without_credentials(settings: bytes) -> bytes:
    """Blank the secret values of a settings file. A value such as `${NPM_TOKEN}` is no secret, and stays."""
    return _URL_LOGIN.sub(b"", _ASSIGNMENT.sub(rb'\1""', _XML_SECRET.sub(rb"\1", settings)))


def _config_folders() -> list[Path]:
    chosen = [Path(folder)] if (folder := os.environ.get("XDG_CONFIG_HOME")) else []
    return [*chosen, Path.home() / ".config", Path.home() / "Library/Application Support"]
