"""Running the docs' recipes as they stand, against servers that the tests started."""

from tests.test_docs import ROOT, blocks


def recipe(page, language, holding, addresses=None, names=None):
    """The names that the page's one block with the text `holding` defines."""
    (code,) = [block for block in blocks(ROOT / "docs" / page, language) if holding in block]
    for documented, real in (addresses or {}).items():
        code = code.replace(f'"{documented}"', f'"{real}"')
    assert not [port for port in (8000, 8983, 9200) if f':{port}"' in code or f":{port}/" in code]
    exec(code, names := dict(names or {}))
    return names
