"""[service], with [service.s3]."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr, model_validator

from outlade.config.base import ConfigPath, Settings

_MIB = 1 << 20
_DAY = 86_400


def _check_address(address: str) -> str:
    if not address.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return address


def _check_folder(folder: Path) -> Path:
    if any(part.endswith(":") for part in folder.parts[1:]):
        raise ValueError("must be a folder or s3://bucket/prefix")
    return folder


WebAddress = Annotated[str, AfterValidator(_check_address)]
StoreAddress = Annotated[
    Annotated[str, Field(pattern="^s3://.")] | Annotated[ConfigPath, AfterValidator(_check_folder)],
    Field(union_mode="left_to_right"),
]


class S3Settings(Settings):
    endpoint: WebAddress | None = None
    region: str | None = None
    access_key_id: str | None = None
    secret_access_key: SecretStr | None = None
    kms_key_id: str | None = Field(default=None, min_length=1)
    machine_credentials: bool = False
    """Without keys, ask the machine's own identity service. Never asked by default."""


class ServiceSettings(Settings):
    database: SecretStr | None = None
    store: StoreAddress | None = None
    s3: S3Settings = Field(default_factory=S3Settings)
    public_url: WebAddress | None = None

    inline_rows: int = Field(default=5000, ge=0)
    inline_bytes: int = Field(default=5 * _MIB, ge=0)
    inline_seconds: PositiveFloat = 5
    estimate_seconds: PositiveFloat = 1
    small_rows: PositiveInt = 50_000
    small_bytes: PositiveInt = 50 * _MIB
    small_pages: PositiveInt = 1000
    small_objective_seconds: PositiveFloat = 300
    large_objective_seconds: PositiveFloat = 3600

    worker_slots: PositiveInt = 3
    tenant_running: PositiveInt = 2
    total_running: PositiveInt = 64
    tenant_backlog: PositiveInt = 1000
    total_backlog: PositiveInt = 100_000
    lease_seconds: float = Field(default=15, ge=1)
    drain_seconds: float = Field(default=25, ge=0)
    max_attempts: int = Field(default=4, ge=1, le=20)
    retry_seconds: float = Field(default=2, ge=0)

    render_seconds: PositiveFloat = 3600
    render_memory_mb: PositiveInt = 2048
    chunk_rows: PositiveInt = 128
    preview_seconds: PositiveFloat = 10
    inspect_seconds: PositiveFloat = 120

    body_bytes: PositiveInt = 2 * _MIB
    upload_bytes: PositiveInt = 2048 * _MIB
    max_pages: PositiveInt = 100_000

    retention_seconds: PositiveFloat = 7 * _DAY
    snapshot_retention_seconds: PositiveFloat | None = None
    upload_retention_seconds: PositiveFloat | None = None
    link_seconds: PositiveFloat = 900
    session_seconds: PositiveFloat = 8 * 3600
    sweep_seconds: PositiveFloat = 300
    erase_wait_seconds: PositiveFloat = 60

    delivery_attempts: PositiveInt = 10
    delivery_retry_seconds: PositiveFloat = 2

    @model_validator(mode="after")
    def _check(self) -> Self:
        database = self.database.get_secret_value() if self.database else None
        if database and not database.startswith(("postgresql://", "postgres://", "sqlite:///")):
            raise ValueError("database must start with postgresql:// or sqlite:///")
        if self.total_running < max(self.worker_slots, self.tenant_running):
            raise ValueError("total_running must be at least worker_slots and tenant_running")
        return self
