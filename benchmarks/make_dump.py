"""Write a stand-in for the ConceptNet 5.7 dump: its format, line count and share of English.

A list of real English edges supplies the first ones. The other English edges join made-up rare
terms to real words, picked by degree so that hubs grow as they do in the real graph. The
remaining lines are in other languages. Use it for speed and memory, never for quality.
"""

import argparse
import gzip
import random
from pathlib import Path

ENGLISH_EDGES = 3_423_004
RARE_TERMS = 900_000
LANGUAGES = ["fr", "de", "it", "es", "ru", "pt", "ja", "nl", "zh"]
RELATIONS = ["RelatedTo"] * 5 + ["FormOf", "DerivedFrom", "Synonym", "IsA", "HasContext"]
SENSES = ["", "/n", "/v", "/a", "/n/wn/artifact", "/n/wikt/en_1"]
SOURCES = '[{"contributor": "/s/resource/wiktionary/en", "process": "/s/process/wikiparsec/2"}]'


def assertion(relation: str, start: str, end: str, weight: str) -> str:
    info = (
        f'{{"dataset": "/d/wiktionary/en", "license": "cc:by-sa/4.0", '
        f'"sources": {SOURCES}, "weight": {weight or 1.0}}}'
    )
    return f"/a/[{relation}/,{start}/,{end}/]\t{relation}\t{start}\t{end}\t{info}\n"


def english_edges(real_edges: Path, scale: float, rng: random.Random) -> list[list[str]]:
    with gzip.open(real_edges, "rt", encoding="utf-8") as subset:
        real = [line.rstrip("\n").split("\t") for line in subset][1:]
    edges = rng.sample(real, round(len(real) * min(scale, 1)))
    while len(edges) < ENGLISH_EDGES * scale:
        rare = f"/c/en/term_{rng.randrange(round(RARE_TERMS * scale)):x}{rng.choice(SENSES)}"
        weight = "0.25" if rng.random() < 0.07 else "1.0"
        edges.append([f"/r/{rng.choice(RELATIONS)}", rare, rng.choice(real)[2], weight])
    return sorted(edges)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "edges", type=Path, help="a .tsv.gz of relation, start, end, weight as URIs"
    )
    parser.add_argument("output", type=Path, help="a .csv.gz file")
    parser.add_argument("--scale", type=float, default=1.0, help="1.0 is about 34 million lines")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with gzip.open(args.output, "wt", encoding="utf-8", compresslevel=6) as dump:
        for relation, start, end, weight in english_edges(
            args.edges, args.scale, random.Random(args.seed)
        ):
            lines = [assertion(relation, start, end, weight)]
            for language in LANGUAGES:
                other_start = start.replace("/en/", f"/{language}/", 1)
                translated = language in ("fr", "ja")
                other_end = end if translated else end.replace("/en/", f"/{language}/", 1)
                lines.append(assertion(relation, other_start, other_end, weight))
            dump.write("".join(lines))


if __name__ == "__main__":
    main()
