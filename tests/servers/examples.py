"""The folders of docs/examples, as they are but for the ports."""

import shutil

from harness import PROJECT

EXAMPLES = PROJECT / "docs/examples"


def copy_example(name, folder, ports, **password_files):
    home = shutil.copytree(EXAMPLES / name, folder / name)
    sources = (home / "sources.ini").read_text()
    for usual, server in ports.items():
        sources = sources.replace(f"localhost:{usual}", f"127.0.0.1:{server.port}")
    assert "localhost" not in sources
    (home / "sources.ini").write_text(sources)
    for scheme, file in password_files.items():
        shutil.copy(file, home / f"{scheme}.password")
    return home
