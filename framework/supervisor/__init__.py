"""The custom executor. It runs on an agent's bare Python 3.8."""
