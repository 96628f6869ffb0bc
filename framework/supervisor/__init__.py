"""The custom executor. It runs on an agent's bare Python 3.8, as one zipapp.

protocol   what the scheduler and the supervisor say to each other: read this first
main       the entry point and the event loop
lifecycle  initializing, holding, running, paused, stopping
agent      the connection to the Mesos agent, across its restarts
keeper     the parent that cleans up if the supervisor is killed
processes  starting, finding and ending descendants
freezer    pausing them
fetch      downloads, with `cache` and `archives`
"""
