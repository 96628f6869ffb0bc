"""The job's state machine: events in, intents out."""
