"""`anthropic:MODEL` and `openai:MODEL`: the built-in agent on a provider's SDK. Only the SDK in use is imported."""

import os
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from nextleg.agents.builtin.adapters.base import Adapter
from nextleg.agents.builtin.agent import BuiltinAgent
from nextleg.agents.builtin.prices import Pricing
from nextleg.agents.builtin.provider import Provider
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import Options


def anthropic_agent(argument: str, options: Options) -> BuiltinAgent:
    from anthropic import AsyncAnthropic

    from nextleg.agents.builtin.adapters.messages import MessagesAdapter

    model, url = _model_named("anthropic", argument), _url_from("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    key = _key_from("ANTHROPIC_API_KEY")
    token = None if key else _key_from("ANTHROPIC_AUTH_TOKEN")
    if not (key or token):
        raise InputError(f"anthropic:{model} needs a key. Set ANTHROPIC_API_KEY.")
    workspace = _key_from("ANTHROPIC_WORKSPACE_ID")  # For a key that is not tied to one.
    headers = {"anthropic-workspace-id": workspace} if workspace else {}
    # With retries, the SDK would sleep through any Retry-After, unseen and deaf to a cancel.
    connect = partial(
        AsyncAnthropic, api_key=key, auth_token=token, base_url=url, default_headers=headers, max_retries=0
    )
    pricing = Pricing("anthropic", model, url, options)
    return BuiltinAgent(Provider("anthropic", model, url, connect, [MessagesAdapter()], pricing), options)


def openai_agent(argument: str, options: Options) -> BuiltinAgent:
    """Make the agent for OpenAI itself, or for any compatible server."""
    from openai import AsyncOpenAI

    from nextleg.agents.builtin.adapters.chat import ChatAdapter
    from nextleg.agents.builtin.adapters.responses import ResponsesAdapter

    model, url = _model_named("openai", argument), _url_from("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    hosted = (urlsplit(url).hostname or "").endswith(".openai.com")
    key = _key_from("OPENAI_API_KEY")
    if hosted and not key:
        raise InputError(f"openai:{model} needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for your own server.")
    url, _, query = url.partition("?")  # Such as Azure's api-version. The SDK would append its path to it.
    parameters = dict(parse_qsl(query))
    connect = partial(AsyncOpenAI, api_key=key or "none", base_url=url, default_query=parameters, max_retries=0)
    adapters: list[Adapter] = [ResponsesAdapter()] if hosted else [ChatAdapter(), ResponsesAdapter()]
    pricing = Pricing("openai", model, url, options)
    return BuiltinAgent(Provider("openai", model, url, connect, adapters, pricing), options)


def _model_named(vendor: str, argument: str) -> str:
    if not argument.strip():
        raise InputError(f"{vendor}: needs the name of a model, as in {vendor}:MODEL")
    return argument.strip()


def _key_from(variable: str) -> str | None:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Set it again.")
    return key or None


def _url_from(variable: str) -> str | None:
    if not (url := os.environ.get(variable, "").strip()):
        return None
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise InputError(f"{variable} is not the address of a server. Give it as http://HOST:PORT/PATH, or unset it.")
