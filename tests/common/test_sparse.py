import os
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from synapse_common.sparse import blocks_of, copy_sparse


@given(
    pieces=st.dictionaries(st.integers(0, 1 << 20), st.binary(max_size=9), max_size=4),
    tail=st.sampled_from([0, 1, 1 << 22]),
)
def test_a_copy_has_the_same_bytes_and_keeps_the_holes(pieces, tail):
    source, copy = Path("source"), Path("copy")
    with source.open("wb") as file:
        for at, piece in pieces.items():
            file.seek(at)
            file.write(piece)
    os.truncate(source, source.stat().st_size + tail)
    copy_sparse(source, copy)
    assert copy.read_bytes() == b"".join(blocks_of(source)) == source.read_bytes()
    assert copy.stat().st_blocks * 512 < 1 << 20
