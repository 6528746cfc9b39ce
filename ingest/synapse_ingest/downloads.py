"""Fetching a published data set."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from synapse_common.atomic import writing
from synapse_common.errors import SynapseError
from synapse_common.progress import progress


class Download(NamedTuple):
    title: str
    file_name: str
    size: int
    by_hand: str  # the command that takes a copy


def download(what: Download, url: str, sha256: str, folder: Path) -> Path:
    """The file in `folder`, fetched unless a copy with the right SHA-256 is already there."""
    import pooch
    import requests

    title, name, size, by_hand = what
    pooch.get_logger().setLevel(logging.WARNING)
    bar: Any
    with (
        writing(folder / name),
        progress(f"Downloading {name}", total=size, unit="B", unit_scale=True) as bar,
    ):
        fetch = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 20, timeout=30)
        try:
            return Path(pooch.retrieve(url, f"sha256:{sha256}", name, folder, None, fetch))
        except requests.HTTPError as error:
            cause = f"the server answered {getattr(error.response, 'status_code', error)}"
        except requests.RequestException as error:
            cause = f"the connection failed ({type(error).__name__})"
        except ValueError:
            cause = f"what arrived does not have the SHA-256 {sha256}"
    raise SynapseError(
        f"Could not download {title}: {cause}. Try again, or fetch {url} another way "
        f"and run: {by_hand} {name}"
    )
