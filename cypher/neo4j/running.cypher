SHOW TRANSACTIONS YIELD metaData WHERE metaData.synapse = 'ingest'
