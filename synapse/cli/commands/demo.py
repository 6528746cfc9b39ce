def demo() -> None:
    """Decode three illustrative trials, with no server, key or download."""
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from synapse import sample
    from synapse.claims.calibrating import calibrate
    from synapse.claims.files import save_calibration
    from synapse.cli.render import denoised
    from synapse.pipeline import Pipeline
    from synapse.sample.simulated import simulated_trials
    from synapse.settings import Settings
    from synapse.stores.ingestion import ingest_edges
    from synapse.trial_files import read_trials

    print("An illustrative sample: these edges and trials are made up, not ConceptNet or EEG.\n")
    with TemporaryDirectory() as home:
        # Defaults alone, so that the user's own stores and servers are left as they are.
        settings = Settings.model_construct(home=Path(home))
        ingest_edges(settings, [sample.EDGES, sample.KINDS])
        with Pipeline(settings) as pipeline:
            pipeline.index.add(read_trials(sample.PAST_TRIALS))
            calibration = Path(home, "calibration.json")
            save_calibration(calibrate(pipeline, simulated_trials()).calibration, calibration)
            for record in pipeline.replace(calibration=calibration).decode(
                read_trials(sample.TRIALS)
            ):
                print(denoised(record), "Exemplars:", sep="\n")
                for exemplar in record["exemplars"]:
                    print(f"  {exemplar['caption']}")
                print(f"Caption:   {record['caption']}")
                print(f"Reference: {record['reference']}\n")
    print("Next, load the real ConceptNet (a 498 MB download): synapse ingest")
