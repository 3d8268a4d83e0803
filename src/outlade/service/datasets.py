"""The datasets that a caller can ask for. Their SQL stays with the operator."""

from typing import Any

from pydantic import BaseModel

from outlade.config.datasets import DatasetSettings
from outlade.service.callers import Caller
from outlade.service.refusals import not_found
from outlade.service.runtime import Service


class Parameter(BaseModel):
    type: str
    label: str | None
    list: bool
    required: bool
    default: Any


class DatasetColumn(BaseModel):
    name: str
    type: str
    label: str | None


class Dataset(BaseModel):
    name: str
    title: str | None
    key: str | None
    formats: list[str]
    params: dict[str, Parameter]
    policy_version: str | None
    version: str


class DescribedDataset(Dataset):
    columns: list[DatasetColumn]


def list_datasets(service: Service) -> list[Dataset]:
    return [Dataset(**_fields(*entry)) for entry in service.config.datasets.items()]


def describe_dataset(service: Service, caller: Caller, name: str) -> DescribedDataset:
    """With its columns, for which the source is asked."""
    region = service.region(caller.own_tenant().region)
    if (dataset := service.config.datasets.get(name)) is None:
        raise not_found("dataset")
    labels = {name: column.label for name, column in dataset.columns.items()}
    columns = [
        DatasetColumn(name=column.name, type=column.type, label=labels.get(column.name))
        for column in region.catalog.describe(name).snapshot.columns
    ]
    return DescribedDataset(**_fields(name, dataset), columns=columns)


def _fields(name: str, dataset: DatasetSettings) -> dict[str, Any]:
    params = {
        key: Parameter(required=own.default is None and not own.optional, **own.model_dump())
        for key, own in dataset.params.items()
    }
    same = ("title", "key", "formats", "policy_version", "version")
    return {"name": name, "params": params, **{field: getattr(dataset, field) for field in same}}
