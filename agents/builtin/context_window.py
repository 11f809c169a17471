"""Noticing that a server has cut a request down to its context window without saying so, as Ollama does."""

import json
import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from .adapters.base import RequestPrefix
from .history import size_of

_SMALLEST_WINDOW = 1024
"""A server that reports less input than this for a long request is not counting in earnest."""


class TruncationDetector:
    """Holds the input tokens that a server reports against what it was sent. A word takes at least one token."""

    def __init__(self, offer: RequestPrefix) -> None:
        self._tools_size = len(json.dumps(offer.tools)) // 4
        self._previous = 0

    def window(self, messages: Sequence[BaseMessage], reported: int) -> int | None:
        """Return the most that the server has read if it dropped part of `messages`, and otherwise None."""
        previous, self._previous = self._previous, reported
        if not _SMALLEST_WINDOW <= reported < size_of(messages) + self._tools_size:
            return None
        # Chat templates may drop the model's earlier thoughts, but only at a message from the user.
        fewest = sum(_words(message) for message in messages if not isinstance(message, AIMessage))
        if isinstance(messages[-1], ToolMessage):
            fewest = max(fewest, previous + _words(messages[-1]))
        return max(previous, reported) if reported < fewest else None


def _words(message: BaseMessage) -> int:
    return len(re.findall(r"\w+", message.text))
