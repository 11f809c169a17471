import os
from pathlib import Path

import pytest

from support.needs import need
from support.pages import CHROMIUM, chromium, serving


@pytest.fixture
def home():
    return Path(os.environ["NEXTLEG_HOME"])


@pytest.fixture
def site(home):
    with serving(home) as site:
        yield site


# Not for the session: while Playwright is open it holds this thread's event loop, which other tests need.
@pytest.fixture(scope="module")
def browser():
    need(CHROMIUM, "apt-get install chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    """Fails its test on a script error, a breach of the content policy, or a request to anywhere else."""
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    context, faults = browser.new_context(), []
    context.set_default_timeout(120_000)
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((site.url, "file:")) or faults.append(request.url))
    yield page
    context.close()
    assert not faults
