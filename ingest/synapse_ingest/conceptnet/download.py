"""The official ConceptNet dump: where it comes from."""

from synapse_ingest.downloads import Download

FILE_NAME = "conceptnet-assertions-5.7.0.csv.gz"
URL = f"https://s3.amazonaws.com/conceptnet/downloads/2019/edges/{FILE_NAME}"
DUMP = Download("ConceptNet", FILE_NAME, 497_963_447, "synapse ingest")
SHA256 = "accd65fe94038584295574ddc26e1500c1919c8c4532bf771811cafd0948af7e"
CREDIT = (
    "ConceptNet is by the Commonsense Computing Initiative (https://conceptnet.io), "
    "under CC BY-SA 4.0."
)
