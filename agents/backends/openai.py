"""`openai:MODEL`: the built-in agent on OpenAI's SDK, for OpenAI itself or any compatible server."""

from functools import partial
from urllib.parse import parse_qsl, urlsplit

from openai import AsyncOpenAI

from ...orchestrator.contract.errors import InputError
from ...orchestrator.contract.options import Options
from ..builtin.agent import BuiltinAgent
from ..builtin.prices import Tariff
from ..builtin.provider import Provider, key_from, model_named, url_from
from ..builtin.wires.chat import ChatWire
from ..builtin.wires.responses import ResponsesWire
from ..builtin.wires.wire import Wire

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
        wires: list[Wire] = [ResponsesWire()] if hosted else [ChatWire(), ResponsesWire()]
        super().__init__(Provider("openai", model, url, connect, wires, Tariff("openai", model, url, options)), options)
