from typing import Annotated

from typer import Option


def neo4j(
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
    from contextlib import suppress

    from synapse.errors import StoreError
    from synapse.settings import Settings
    from synapse_graph.local_neo4j import USER, LocalNeo4j

    settings = Settings.load()
    folder = settings.home / "neo4j"
    if settings.neo4j_password:
        password = settings.neo4j_password.get_secret_value()
        shown = ""
    else:
        saved = folder / "password"
        if not saved.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            saved.touch(mode=0o600)
            saved.write_text(secrets.token_hex(16))
        password = saved.read_text().strip()
        shown = f"\nSYNAPSE_NEO4J_PASSWORD={password}"

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Starting Neo4j in {folder}", file=sys.stderr)
    with suppress(KeyboardInterrupt), LocalNeo4j(folder, password, bolt_port, http_port) as server:
        print(f"Neo4j Browser: {server.browser_url} (user {USER})", file=sys.stderr)
        print("Put these in .env, then run `synapse ingest` in another terminal:", file=sys.stderr)
        print(f"SYNAPSE_NEO4J_URI={server.uri}{shown}", flush=True)
        server.wait()
        raise StoreError(f"Neo4j stopped by itself. The reason is in {server.log}.")
