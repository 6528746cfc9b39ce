// Never committed. While its transaction lives, the uniqueness constraint makes the next one wait.
MERGE (:SynapseIngest {id: 1})
