"""The official ConceptNet dump: where it comes from, and fetching it."""

import logging
from pathlib import Path
from typing import Any

from synapse_common.atomic import writing
from synapse_common.errors import SynapseError
from synapse_common.progress import progress

FILE_NAME = "conceptnet-assertions-5.7.0.csv.gz"
URL = f"https://s3.amazonaws.com/conceptnet/downloads/2019/edges/{FILE_NAME}"
SIZE = 497_963_447
SHA256 = "accd65fe94038584295574ddc26e1500c1919c8c4532bf771811cafd0948af7e"
CREDIT = (
    "ConceptNet is by the Commonsense Computing Initiative (https://conceptnet.io), "
    "under CC BY-SA 4.0."
)


def download(url: str, sha256: str, folder: Path) -> Path:
    """The dump in `folder`, fetched unless a copy with the right SHA-256 is already there."""
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    bar: Any
    with (
        writing(folder / FILE_NAME),
        progress(f"Downloading {FILE_NAME}", total=SIZE, unit="B", unit_scale=True) as bar,
    ):
        fetch = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 20, timeout=30)
        try:
            return Path(pooch.retrieve(url, f"sha256:{sha256}", FILE_NAME, folder, None, fetch))
        except requests.HTTPError as error:
            cause = f"the server answered {getattr(error.response, 'status_code', error)}"
        except requests.RequestException as error:
            cause = f"the connection failed ({type(error).__name__})"
        except ValueError:
            cause = f"what arrived does not have the SHA-256 {sha256}"
    raise SynapseError(
        f"Could not download ConceptNet: {cause}. Try again, or fetch {url} another way "
        f"and run: synapse ingest {FILE_NAME}"
    )
