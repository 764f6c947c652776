"""Firefox through Selenium, with the few methods of a Playwright page that the tests in both browsers use."""

from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.mouse_button import MouseButton
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from tests.servers import program, wait_until

# Without names to look up, it calls nobody but the tests' own servers.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "fission.autostart": False}


@contextmanager
def firefox_page():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox")
    options.add_argument("-headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        driver.set_window_size(1280, 800)
        yield FirefoxPage(driver)


class FirefoxPage:
    def __init__(self, driver):
        self._driver = driver
        self.goto, self.reload, self.go_back = driver.get, driver.refresh, driver.back

    def evaluate(self, code, argument=None):
        """An expression, or a function of the argument."""
        script = f"const value = ({code}); return typeof value === 'function' ? value(arguments[0]) : value"
        return self._driver.execute_script(script, argument)

    def click(self, selector, button="left"):
        if button == "left":
            return self._find(selector).click()
        actions = ActionBuilder(self._driver, duration=0)
        actions.pointer_action.click(self._find(selector), getattr(MouseButton, button.upper()))
        actions.perform()

    def fill(self, selector, text):
        self._find(selector).clear()
        self._find(selector).send_keys(text)

    def press(self, selector, key):
        self._find(selector).send_keys(getattr(Keys, key.upper()))

    def select_option(self, selector, value):
        Select(self._find(selector)).select_by_value(value)

    def wait_for_selector(self, selector):
        wait_until(lambda: self._driver.find_elements(By.CSS_SELECTOR, selector))

    def _find(self, selector):
        return self._driver.find_element(By.CSS_SELECTOR, selector)
