"""The datasets that a caller can ask for. Their SQL stays with the operator."""

from typing import Any

from pydantic import BaseModel

from outlade.service.callers import Caller
from outlade.service.refusals import not_found
from outlade.service.runtime import Service
from outlade.service.scopes import Grant, grant_of, kept_defaults


class Parameter(BaseModel):
    type: str
    label: str | None
    list: bool
    required: bool
    default: Any
    locked: bool = False
    """To `default`, by the link that the caller came with."""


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


_EVERYTHING = Grant(columns=None, params={})


def list_datasets(service: Service, caller: Caller) -> list[Dataset]:
    return [
        Dataset(**_fields(service, caller, name))
        for name in service.config.datasets
        if caller.scope is None or name in caller.scope.datasets
    ]


def whole_datasets(service: Service, caller: Caller) -> list[Dataset]:
    """Those of which the caller may see every column, as a template or an import's schema does."""
    return [own for own in list_datasets(service, caller) if not _grant(caller, own.name).columns]


def describe_dataset(service: Service, caller: Caller, name: str) -> DescribedDataset:
    """With its columns, for which the source is asked."""
    region = service.region(caller.own_tenant().region)
    grant = _grant(caller, name)
    if (dataset := service.config.datasets.get(name)) is None:
        raise not_found("dataset")
    labels = {name: column.label for name, column in dataset.columns.items()}
    columns = [
        DatasetColumn(name=column.name, type=column.type, label=labels.get(column.name))
        for column in region.catalog.describe(name).snapshot.columns
        if grant.allows(column.name)
    ]
    return DescribedDataset(**_fields(service, caller, name), columns=columns)


def _grant(caller: Caller, name: str) -> Grant:
    return grant_of(caller.scope, name) if caller.scope else _EVERYTHING


def _fields(service: Service, caller: Caller, name: str) -> dict[str, Any]:
    dataset, grant = service.config.datasets[name], _grant(caller, name)
    fixed = kept_defaults(service.config, caller.scope, name) | grant.params if caller.scope else {}
    params = {
        key: Parameter(required=own.default is None and not own.optional, **own.model_dump())
        for key, own in dataset.params.items()
    }
    for key in params.keys() & fixed:
        locked = {"locked": True, "required": False, "default": fixed[key]}
        params[key] = params[key].model_copy(update=locked)
    same = ("title", "formats", "policy_version", "version")
    fields = {"name": name, "params": params, **{field: getattr(dataset, field) for field in same}}
    return {**fields, "key": dataset.key if grant.allows(dataset.key) else None}
