"""Where a cluster is, and who we are to it."""

from msgspec import Struct


class Credentials(Struct, frozen=True):
    """A principal and secret for HTTP Basic, or a bearer token, which wins."""

    principal: str | None = None
    secret: str | None = None
    token: str | None = None

    def __repr__(self) -> str:
        return f"Credentials(principal={self.principal!r})"


class Access(Struct, frozen=True):
    master: str  # As typed: `host:port[,host:port]`, `http(s)://`, `mesos://`, `zk://`.
    credentials: Credentials = Credentials()
    operator_credentials: Credentials | None = None  # None: the same as `credentials`.
    ca_file: str | None = None
    credentials_to_agents: bool = False

    def __repr__(self) -> str:
        return "Access(...)"  # A zk:// address may hold a password.
