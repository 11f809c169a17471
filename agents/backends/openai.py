"""`openai:MODEL`: the built-in agent on OpenAI's SDK, for OpenAI itself or any compatible server."""

from functools import partial
from urllib.parse import parse_qsl, urlsplit

from openai import AsyncOpenAI

from nextleg.agents.builtin.adapters.base import Adapter
from nextleg.agents.builtin.adapters.chat import ChatAdapter
from nextleg.agents.builtin.adapters.responses import ResponsesAdapter
from nextleg.agents.builtin.agent import BuiltinAgent
from nextleg.agents.builtin.prices import Pricing
from nextleg.agents.builtin.provider import Provider, key_from, model_named, url_from
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import Options

_HOSTED = "https://api.openai.com/v1"


class OpenAIAgent(BuiltinAgent):
    def __init__(self, argument: str, options: Options) -> None:
        model, url = model_named("openai", argument), url_from("OPENAI_BASE_URL") or _HOSTED
        hosted = (urlsplit(url).hostname or "").endswith(".openai.com")
        key = key_from("OPENAI_API_KEY")
        if hosted and not key:
            raise InputError(f"openai:{model} needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for your own server.")
        url, _, query = url.partition("?")  # Such as Azure's api-version. The SDK would append its path to it.
        parameters = dict(parse_qsl(query))
        connect = partial(AsyncOpenAI, api_key=key or "none", base_url=url, default_query=parameters, max_retries=0)
        adapters: list[Adapter] = [ResponsesAdapter()] if hosted else [ChatAdapter(), ResponsesAdapter()]
        pricing = Pricing("openai", model, url, options)
        super().__init__(Provider("openai", model, url, connect, adapters, pricing), options)
