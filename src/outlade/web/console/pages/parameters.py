"""Datasets' parameters, as they come back from a form."""

from collections.abc import Iterable

from outlade.service.datasets import Dataset, Parameter
from outlade.web.console.visits import Visit


def typed_parameters(visit: Visit, datasets: Iterable[Dataset]) -> dict[str, object]:
    """Those that were filled in. The service reads each as its type, and adds the locked ones."""
    return {
        name: _value(parameter, text)
        for dataset in datasets
        for name, parameter in dataset.params.items()
        if (text := visit.text(f"param.{name}"))
    }


def _value(parameter: Parameter, text: str) -> object:
    if parameter.list:
        return [line.strip() for line in text.splitlines() if line.strip()]
    # A browser's field for a time has no zone, and is labelled UTC.
    return f"{text}Z" if parameter.type == "timestamp" else text
