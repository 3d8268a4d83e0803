"""The parts that one process of the service works with, each opened when first needed."""

import hmac
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from outlade.config.file import Config
from outlade.errors import InputError, file_errors
from outlade.evidence.durable import make_private_folder
from outlade.evidence.keys import Keyring, PublicKey, home_folder
from outlade.pipeline.signing import signing_from
from outlade.service.database import Database
from outlade.service.signing_keys import trusted_keys
from outlade.service.stores import Store, open_store

if TYPE_CHECKING:
    from outlade.isolate.pool import Pool
    from outlade.pipeline.datasets import Catalog
    from outlade.service.engine import Engine


class Region:
    """A store and the sources beside it. A job touches no other region's."""

    def __init__(self, service: Service, name: str, config: Config) -> None:
        self._service = service
        self.name = name
        self.config = config

    @property
    def store_address(self) -> str | Path:
        return self.config.service.store or self._service.folder / "store"

    @property
    def store_name(self) -> str:
        """The same however the address is spelt."""
        address = self.store_address
        return address.rstrip("/") if isinstance(address, str) else str(address.resolve())

    @property
    def store(self) -> Store:
        s3 = self.config.service.s3
        return self._service.once(f"store {self.name}", lambda: open_store(self.store_address, s3))

    @property
    def catalog(self) -> Catalog:
        from outlade.pipeline.datasets import Catalog

        return self._service.once(f"catalog {self.name}", lambda: Catalog(self.config))


class Service:
    def __init__(self, config: Config, clock: Callable[[], float]) -> None:
        self.config = config
        self.settings = config.service
        self.clock = clock
        self.signing = signing_from(config.signing)
        self.folder = home_folder().resolve() / "service"
        self.scratch = self.folder / "scratch"
        with file_errors():
            make_private_folder(self.scratch)
        self.database = Database(self._database_url(), idle_seconds=self.settings.lease_seconds)
        self.signed_heads: dict[str, bytes] = {}
        """The audit head that this process last signed for each tenant, which needs no check."""
        self._keyring = Keyring.default(config.signing.key)
        self.public_keys = self._keyring.public_keys()
        self._regions = {name: Region(self, name, own) for name, own in config.by_region().items()}
        self._parts: dict[str, object] = {}
        self._opening = threading.RLock()
        self._closing = ExitStack()
        self._closing.callback(self.database.close)

    @property
    def region_names(self) -> list[str]:
        return list(self._regions)

    def region(self, name: str) -> Region:
        """The one way to a job's or an artifact's store and sources."""
        if name not in self._regions:
            known = f"The regions are: {', '.join(self._regions)}."
            raise InputError("unknown_region", f"There is no region named {name!r}.", known)
        return self._regions[name]

    def chosen_region(self, name: str | None, remedy: str) -> str:
        """The region of this name. Without one, the only region."""
        if name is None and len(self._regions) > 1:
            message = f"A region must be named: {', '.join(self._regions)}."
            raise InputError("region_required", message, remedy)
        return self.region(self.region_names[0] if name is None else name).name

    def keep_to(self, name: str) -> None:
        """Put every other region's store and sources out of this process's reach."""
        self._regions = {name: self.region(name)}

    @property
    def engine(self) -> Engine:
        from outlade.service.engine import Engine

        return self.once("engine", lambda: Engine(self.database))

    def children(self, purpose: str) -> Pool:
        """Child processes for work that is done within a request."""
        from outlade.isolate.pool import Pool

        size, memory = self.settings.worker_slots, self.settings.render_memory_mb
        return self.once(f"pool {purpose}", lambda: Pool(size, memory_mb=memory))

    def secret(self, purpose: str) -> bytes:
        """Derived from the signing key, so servers that share that key share this too."""
        key = self.signing.key
        return self.once(
            purpose, lambda: hmac.digest(key.private_pem(), purpose.encode(), "sha256")
        )

    def reload_keys(self) -> list[PublicKey]:
        """Another process may have started with a newer key."""
        with self.database.read() as connection:
            self.public_keys = trusted_keys(connection, self._keyring.public_keys())
        return self.public_keys

    def once[T](self, name: str, make: Callable[[], T]) -> T:
        """The part of this name, made by the first thread to ask and closed with the service."""
        if name not in self._parts:
            with self._opening:
                if name not in self._parts:
                    self._parts[name] = part = make()
                    if close := getattr(part, "close", None):
                        self._closing.callback(close)
        return self._parts[name]  # type: ignore[return-value]

    def close(self) -> None:
        self._closing.close()

    def _database_url(self) -> sa.URL:
        if self.settings.database is None:
            return sa.URL.create("sqlite", database=str(self.folder / "outlade.db"))
        try:
            return sa.make_url(self.settings.database.get_secret_value())
        except sa.exc.ArgumentError, ValueError:
            raise InputError(
                "bad_config",
                "service.database is not a valid URL.",
                "Write postgresql://USER:PASSWORD@HOST:PORT/NAME, with the password %-encoded.",
            ) from None
