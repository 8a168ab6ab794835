"""The wheel, as it is installed."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

import sworn_client
from servers import Publisher, sworn

ALONE = """
import sys, sworn_client
answer = sworn_client.connect(sys.argv[1], key=sys.argv[2]).query("SELECT count(*) FROM sales")
print(answer.rows(), "<td>3</td>" in answer._repr_html_())
for convert in [answer.to_arrow, answer.to_pandas, answer.to_polars]:
    try:
        convert()
    except ImportError as error:
        print(*error.__notes__)
"""


def test_it_works_with_no_other_package(publisher: Publisher) -> None:
    command = [sys.executable, "-I", "-c", ALONE, publisher.url, publisher.key]
    assert subprocess.check_output(command, text=True).splitlines() == [
        "[(3,)] True",
        "to_arrow needs pyarrow: pip install pyarrow",
        "to_pandas needs pandas: pip install pandas",
        "to_polars needs polars: pip install polars",
    ]


def test_it_has_the_commands_version() -> None:
    assert sworn_client.__version__ == metadata.version("sworn-client")
    assert sworn_client.__version__ in sworn("--version")


def test_the_hints_are_installed_and_match_the_native_module(tmp_path: Path) -> None:
    assert (Path(sworn_client.__file__).parent / "py.typed").exists()
    settings = Path(__file__).parents[3] / "pyproject.toml"
    command = [sys.executable, "-m", "mypy.stubtest", "--mypy-config-file", settings]
    command += ["sworn_client._native"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
