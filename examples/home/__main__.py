"""Start the service, the experiments and the home page: python -m examples.home [--port N]"""

from pathlib import Path

from examples.launcher import launch

if __name__ == "__main__":
    launch("examples.home.app:app", Path(__file__).with_name("experiments.json"))
