"""Drive agents through a goal too big for one sitting, until outside evidence proves it done."""

import lazy_loader

# The names in `__init__.pyi` are imported on first use, so that `nextleg status` does not wait for LangGraph.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
