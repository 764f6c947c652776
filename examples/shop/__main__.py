"""Start the service, the experiment and the shop: python -m examples.shop [--port N]"""

from pathlib import Path

from examples.launcher import launch

if __name__ == "__main__":
    definition = Path(__file__).with_name("experiment.json")
    launch("examples.shop.app:app", definition, start="/?q=waterproof+boots", report="/experiments/shop")
