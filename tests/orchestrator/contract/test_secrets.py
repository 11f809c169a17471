import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.contract.secrets import Secrets, looks_secret
from nextleg.orchestrator.git.carried import carried_secrets
from support.project import Project


@pytest.mark.parametrize(
    "name", ["OPENAI_API_KEY", "GH_TOKEN", "PGPASSWORD", "MYSQL_PWD", "npm_config__authToken", "SSH_AUTH_SOCK"]
)
def test_secret_names(name):
    assert looks_secret(name, "x")


@pytest.mark.parametrize("name", ["PATH", "PWD", "OLDPWD", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "KEYMAP"])
def test_ordinary_names(name):
    assert not looks_secret(name, "http://127.0.0.1:8000/a@b")


@pytest.mark.parametrize("value", ["postgres://me:made-up@db/x", "ghp_" + "0" * 36, "-----BEGIN RSA PRIVATE KEY-----"])
def test_a_secret_value_under_any_name(value):
    assert looks_secret("THING", value)


def test_a_value_is_masked_as_programs_print_it():
    value = 'made-up/"välue"'
    secrets = Secrets.of({"A_KEY": value, "DB": "postgres://me:made-up-word@db/x"})
    text = f"{value} {json.dumps(value)} {quote(value, safe='')} made-up-word"
    assert secrets.mask(text) == '[secret:A_KEY] "[secret:A_KEY.json]" [secret:A_KEY.url] [secret:DB.password]'


@pytest.mark.parametrize(
    "setting",
    [
        *("POSTGRES_PASSWORD=postgres", "USE_AUTH=true", "TLS_KEY_FILE=config/server.pem", "MAX_TOKENS=10000000"),
        *("AWS_SECRET_NAME=production", "AWS_SECRET_ID=prod/shop-2", "APP_SECRET=production", "SORT_KEY=created_at"),
        *("AUTH_URL=https://login.example.invalid/v2/token", "GOOGLE_CREDENTIALS=/etc/shop/sa", "SSH_KEY=~/.ssh/id"),
        *("SECRET_STORE=aws-parameter-store", "TOKEN_HEADER=X-Api-Token", "JIRA_KEY=SHOP-1234"),
        *("API_KEY=your-api-key-here", "API_KEY=${OTHER_KEY}", "DB=postgres://shop:shop@localhost/shop"),
    ],
)
def test_words_names_paths_and_placeholders_are_no_secrets(setting):
    name, value = setting.split("=")
    assert Secrets.of({name: value}).mask(value) == value


@pytest.mark.parametrize(
    "setting",
    [
        *("DB_PASSWORD_PROD=correct-horse-battery", "APP_SECRET=correcthorsebattery", "SECRET_KEY_BASE=9f3b7c1e5d2a"),
        *("CHAT_WEBHOOK_URL=https://example.invalid/T01/x9F3b", "AWS_SECRET_ACCESS_KEY=/9fB+madeUp/7c1e"),
    ],
)
def test_a_secret_that_resembles_words_an_address_or_a_path(setting):
    name, value = setting.split("=")
    assert Secrets.of({name: value}).mask(value) == f"[secret:{name}]"


def test_two_values_of_one_name_are_both_masked():
    secrets = Secrets.of({"API_KEY": "made-up-1"})
    secrets.add([("API_KEY", "made-up-2"), ("OTHER", "made-up-1")])
    assert secrets.mask("made-up-1 made-up-2") == "[secret:API_KEY] [secret:API_KEY.2]"


KEY, LINE = "made-up-4417", "bWFkZSB1cCwgYW5kIG5vIGtleSBhdCBhbGw0NDE3"
PEM = f"-----BEGIN PRIVATE KEY-----\n{LINE}\nAAAA\n-----END PRIVATE KEY-----\n"
CARRIED = [
    (".env", f"export API_KEY = '{KEY}' # mine\r\nMODE=production\r\n", KEY),
    (".env", f"\ufeffAPI_KEY={KEY}", KEY),
    (".env", f"API_KEY={KEY}\n".encode("utf-16"), KEY),
    (".env", f"API_KEY={KEY}\nAPI_KEY=made-up-later\n", KEY),
    (".env", f"not a setting\n# OLD_TOKEN={KEY}\n", KEY),
    (".env.local", 'PASSWORD="made \\"up\\" #4417"\n', 'made "up" #4417'),
    (".env", f"DATABASE_URL=postgres://shop:{KEY}@db/shop\n", KEY),
    (".env", f'DB="Server=db;Password={KEY};Mode=production"\n', KEY),
    (".env", f"FEED=https://example.invalid/a?b=c&token={KEY}\n", KEY),
    (".env", f"STRIPE={LINE}\n", LINE),
    (".env", f'SIGNING="{PEM}"\n', LINE),
    ("local/a.json", json.dumps({"oauth": {"clientSecret": KEY, "name": "production"}}), KEY),
    ("local/a.json", json.dumps({"private_key": PEM}), LINE),
    ("local/a.json", f'// a comment\n{{"api-key": "{KEY}",}}', KEY),
    ("local/a.yaml", f"tokens:\n  github:\n    - {KEY}\nstage: production\n", KEY),
    ("local/a.toml", f"[db]\npassword = '''\n{KEY}'''\n", KEY),
    ("local/a.ini", f"[db]\npassword: {KEY}\n", KEY),
    ("local/a.xml", f"<server><password>{KEY}</password></server>\n", KEY),
    ("local/settings.py", f"SECRET_KEY = '{KEY}'\ntoken = self.production\n", KEY),
    (".npmrc", f"//registry.invalid/:_authToken={KEY}\n", KEY),
    (".netrc", f"machine example.invalid login me password {KEY}\n", KEY),
    ("local/deep/id_rsa", PEM, LINE),
    ("local/token.txt", f"{KEY}\n", KEY),
    ("local/stripe", f"{LINE}\n", LINE),
]


@pytest.mark.parametrize(("name", "content", "secret"), CARRIED)
def test_the_secrets_of_a_carried_file_are_found(tmp_path, name, content, secret):
    (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    secrets = Secrets()
    secrets.add(carried_secrets(tmp_path, None, [name.partition("/")[0]]))
    assert re.fullmatch(r"\[secret:\S+\] self.production", secrets.mask(f"{secret} self.production"))


def test_labels_binary_files_and_what_the_base_holds_are_no_secrets(tmp_path):
    project = Project(tmp_path, {".env.example": "SECRET_KEY=insecure-dev-1\n"})
    (project.repo / ".env").write_text(f"SECRET_KEY=insecure-dev-1\nAPI_KEY={KEY}\nBUILD_ID={LINE}\n")
    (project.repo / "rows.json").write_text(json.dumps([{"key": "first-row", "checksum": LINE}]))
    (project.repo / "rows.db").write_bytes(bytes(range(256)))
    assert set(carried_secrets(project.repo, "HEAD", [".env", "rows.*"])) == {("API_KEY", KEY)}


@given(st.lists(st.text('QZ/"é', min_size=8, max_size=12), min_size=1, max_size=3), st.text("XYZ "))
def test_masking_hides_every_value_and_can_be_undone(values, between):
    secrets = Secrets.of({f"K{number}_KEY": value for number, value in enumerate(values)})
    text = between.join(values)
    assert not any(value in secrets.mask(text) for value in values)
    assert secrets.unmask(secrets.mask(text)) == text


def test_a_key_is_found_in_a_file_too_long_for_the_parsers(tmp_path):
    (tmp_path / "dump.json").write_text(json.dumps({"blob": "a" * 900_000, "apiKey": KEY}))
    assert carried_secrets(tmp_path, None, ["dump.json"]) == [("apiKey", KEY)]
