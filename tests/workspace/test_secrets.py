import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.contract.secrets import Secrets, looks_secret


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


def test_ordinary_words_and_paths_are_not_masked():
    environment = {"POSTGRES_PASSWORD": "postgres", "USE_AUTH": "true", "TLS_KEY_FILE": "config/server.pem"}
    text = " ".join(environment.values())
    assert Secrets.of(environment).mask(text) == text


@given(st.lists(st.text('XYZ/"é', min_size=8, max_size=12), min_size=1, max_size=3), st.text("XYZ "))
def test_masking_hides_every_value_and_can_be_undone(values, between):
    secrets = Secrets.of({f"K{number}_KEY": value for number, value in enumerate(values)})
    text = between.join(values)
    assert not any(value in secrets.mask(text) for value in values)
    assert secrets.unmask(secrets.mask(text)) == text
