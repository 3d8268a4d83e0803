"""[regions.NAME]."""

from collections.abc import Mapping
from itertools import combinations
from typing import Annotated

from pydantic import Field

from outlade.config.base import Settings
from outlade.config.datasets import SourceSettings
from outlade.config.service import S3Settings, ServiceSettings, StoreAddress

DEFAULT_REGION = "default"
"""The one region of an installation that names none."""

RegionName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$")]


class RegionSettings(Settings):
    store: StoreAddress | None = None
    s3: S3Settings | None = None
    kms_key_id: str | None = Field(default=None, min_length=1)
    sources: dict[str, SourceSettings] = Field(default_factory=dict)

    def over(self, service: ServiceSettings) -> ServiceSettings:
        """[service], with this region's store in place of its own."""
        s3 = self.s3 or service.s3
        if self.kms_key_id:
            s3 = s3.model_copy(update={"kms_key_id": self.kms_key_id})
        return service.model_copy(update={"store": self.store or service.store, "s3": s3})


def check_stores(regions: Mapping[str, RegionSettings], service: ServiceSettings) -> None:
    """Refuse settings under which bytes would lie elsewhere, or less guarded, than they say."""
    places = {}
    for name, region in (regions or {DEFAULT_REGION: RegionSettings()}).items():
        if region.store is None and name != DEFAULT_REGION:
            raise ValueError(f"regions.{name} needs a store of its own")
        own = region.over(service)
        on_s3 = isinstance(own.store, str)
        if own.s3.kms_key_id and not on_s3:
            raise ValueError(f"the region {name} has a kms_key_id, but its store is not on S3")
        places[name] = f"{own.s3.endpoint if on_s3 else ''} {str(own.store).rstrip('/')}/"
    for (one, here), (other, there) in combinations(places.items(), 2):
        if here.startswith(there) or there.startswith(here):
            raise ValueError(f"the stores of the regions {one} and {other} overlap")
