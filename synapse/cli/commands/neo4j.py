from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from synapse.cli.commands.ingest import Languages, Name


def neo4j(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE]...", help="What --ingest reads.")
    ] = None,
    ingest: Annotated[
        bool, Option("--ingest", help="First fill a new server: faster than `synapse ingest`.")
    ] = False,
    name: Name = None,
    languages: Languages = None,
    bolt_port: Annotated[int, Option(min=1, max=65535, help="Port for queries.")] = 7687,
    http_port: Annotated[int, Option(min=1, max=65535, help="Port for Neo4j Browser.")] = 7474,
) -> None:
    """Run Neo4j and its Browser on this machine, without Docker, until Ctrl-C.

    Needs Java 17 or 21, and Maven for the first start. The password is SYNAPSE_NEO4J_PASSWORD, or
    else a random one that is kept beside the data.
    """
    import secrets
    import signal
    import sys
    from contextlib import closing, suppress

    from synapse.errors import InputError, StoreError
    from synapse.settings import Settings
    from synapse_common.atomic import replacing
    from synapse_graph.neo4j.graph import Neo4jGraph
    from synapse_graph.neo4j.local import USER, LocalNeo4j

    if (given := files or name or languages) and not ingest:
        raise InputError(f"To load {name or given[0]} into a new server, add --ingest.")
    settings = Settings.load()
    folder = settings.home / "neo4j"
    if settings.neo4j_password:
        password = settings.neo4j_password.get_secret_value()
        shown = ""
    else:
        saved = folder / "password"
        if not saved.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(saved) as draft:
                draft.touch(mode=0o600)
                draft.write_text(secrets.token_hex(16))
        password = saved.read_text().strip()
        shown = f"\nSYNAPSE_NEO4J_PASSWORD={password}"

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server = LocalNeo4j(folder, password, bolt_port, http_port)
    if ingest:
        from synapse.stores.ingestion import import_into_new_neo4j

        with server.claimed():
            wanted = files or (), name, languages or ()
            report, notes = import_into_new_neo4j(settings, folder, *wanted)
        print(report, *notes, sep="\n", file=sys.stderr)
    print(f"Starting Neo4j in {folder}", file=sys.stderr)
    with suppress(KeyboardInterrupt), server:
        with closing(Neo4jGraph(server.uri, USER, password, None, settings.neo4j_timeout)) as graph:
            graph.update({})  # adds the constraint, which the importer does not, and tidies
            then = "" if graph.sources() else ", then run `synapse ingest` in another terminal"
        print(f"Neo4j Browser: {server.browser_url} (user {USER})", file=sys.stderr)
        print(f"Put these in .env{then}:", file=sys.stderr)
        print(f"SYNAPSE_NEO4J_URI={server.uri}{shown}", flush=True)
        server.wait()
        raise StoreError(f"Neo4j stopped by itself. The reason is in {server.log}.")
