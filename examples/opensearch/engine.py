"""A real OpenSearch of one node on loopback, and its index of films."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opensearchpy import OpenSearch, helpers

from examples.programs import QUICK_JAVA, install, running, workplace
from interleave_service.launch import free_port

INDEX = "films"
FIELDS = {"title": {"type": "text"}, "genres": {"type": "keyword"}, "ratings": {"type": "integer"}}


@contextmanager
def opensearch_server() -> Iterator[str]:
    """Installs it if need be, and gives its address."""
    with workplace(install("opensearch", "opensearch=3.5")) as (prefix, folder):
        home, port = prefix / "libexec/opensearch", free_port()
        (home / "plugins").mkdir(exist_ok=True)  # the package lacks it
        options = shutil.copytree(home / "config", folder / "config") / "jvm.options"
        options.write_text(re.sub(r".*logs/.*", "", options.read_text()))  # Java would log inside the installation
        variables = {
            "OPENSEARCH_JAVA_HOME": prefix / "lib/jvm",
            "OPENSEARCH_JAVA_OPTS": f"-Xms512m -Xmx512m {QUICK_JAVA}",
            "OPENSEARCH_PATH_CONF": folder / "config",
            "OPENSEARCH_TMPDIR": folder,
        }
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": 0,
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        command = [home / "bin/opensearch", *(f"-E{name}={value}" for name, value in settings.items())]
        url = f"http://127.0.0.1:{port}"
        with running(command, variables, folder, f"{url}/_cluster/health?wait_for_status=green"):
            yield url


def fill(url: str, films: dict[str, dict[str, Any]]) -> None:
    with OpenSearch(url, timeout=120) as engine:
        engine.indices.create(index=INDEX, body={"mappings": {"properties": FIELDS}})
        helpers.bulk(engine, ({"_index": INDEX, "_id": id, "_source": film} for id, film in films.items()))
        engine.indices.refresh(index=INDEX)
