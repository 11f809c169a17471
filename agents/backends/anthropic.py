"""`anthropic:MODEL`: the built-in agent on Anthropic's SDK."""

from functools import partial

from anthropic import AsyncAnthropic

from nextleg.agents.builtin.adapters.messages import MessagesAdapter
from nextleg.agents.builtin.agent import BuiltinAgent
from nextleg.agents.builtin.prices import Pricing
from nextleg.agents.builtin.provider import Provider, key_from, model_named, url_from
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import Options

_HOSTED = "https://api.anthropic.com"


class AnthropicAgent(BuiltinAgent):
    def __init__(self, argument: str, options: Options) -> None:
        model, url = model_named("anthropic", argument), url_from("ANTHROPIC_BASE_URL") or _HOSTED
        key = key_from("ANTHROPIC_API_KEY")
        token = None if key else key_from("ANTHROPIC_AUTH_TOKEN")
        if not (key or token):
            raise InputError(f"anthropic:{model} needs a key. Set ANTHROPIC_API_KEY.")
        workspace = key_from("ANTHROPIC_WORKSPACE_ID")  # For a key that is not tied to one.
        headers = {"anthropic-workspace-id": workspace} if workspace else {}
        # With retries, the SDK would sleep through any Retry-After, unseen and deaf to a cancel.
        connect = partial(
            AsyncAnthropic, api_key=key, auth_token=token, base_url=url, default_headers=headers, max_retries=0
        )
        pricing = Pricing("anthropic", model, url, options)
        super().__init__(Provider("anthropic", model, url, connect, [MessagesAdapter()], pricing), options)
