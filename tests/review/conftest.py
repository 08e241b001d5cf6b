import pytest
from programs import find_program


@pytest.fixture(scope="session")
def browser():
    program = find_program("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
