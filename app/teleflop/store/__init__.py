"""Job records and queues in Redis, and array bytes in the data folder."""
