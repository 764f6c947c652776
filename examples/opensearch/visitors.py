"""Send simulated visitors to the film search: python -m examples.opensearch.visitors [--port N] [--visitors N]

They look less at lower positions, and prefer films that many have rated. So the challenger should win.
"""

import argparse
import random
import sys
from collections import Counter
from secrets import token_hex

import httpx

from examples.opensearch.films import ADJECTIVES, NOUNS


def visit(site: httpx.Client, user: str, chance: random.Random) -> str:
    """Gives the page's reason."""
    query = chance.choice([chance.choice(NOUNS), f"{chance.choice(ADJECTIVES)} {chance.choice(NOUNS)}"])
    page = site.get("/api/search", params={"user": user, "q": query}).raise_for_status().json()
    for position, film in enumerate(page["films"], 1):
        if chance.random() < position**-0.6 * (0.05 + 0.8 * film["ratings"] / (film["ratings"] + 30)):
            click = {"impression": page["impression"], "film": film["id"], "position": position}
            site.post("/api/clicks", params=click).raise_for_status()
    return page["reason"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Simulated visitors for the film search.")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--visitors", type=int, default=500)
    given, chance = parser.parse_args(), random.Random()
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{given.port}", trust_env=False, timeout=30) as site:
            reasons = Counter(visit(site, f"simulated-{token_hex(8)}", chance) for _ in range(given.visitors))
    except httpx.TransportError:
        sys.exit(f"Error: the film search does not answer on port {given.port}")
    print("Pages:", ", ".join(f"{count} {reason}" for reason, count in reasons.most_common()))
