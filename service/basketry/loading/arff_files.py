"""Reads Weka's ARFF files, dense or sparse."""

from itertools import batched

import arff
import pyarrow as pa

from basketry.loading.decoding import as_utf8
from basketry.loading.files import SourceFile
from basketry.loading.incoming import BadInput, Reading, distinct_names

_TYPES = {"INTEGER": pa.float64(), "NUMERIC": pa.float64(), "REAL": pa.float64()}
_BATCH_CELLS = 1 << 21


def arff_sql(source: SourceFile, reading: Reading) -> str:
    try:
        with as_utf8(source, reading).path.open(encoding="utf-8") as text:
            content = arff.load(text, return_type=arff.DENSE_GEN)
            names = distinct_names(name for name, _ in content["attributes"])
            kinds = (_TYPES.get(str(kind), pa.string()) for _, kind in content["attributes"])
            schema, batches = pa.schema(zip(names, kinds, strict=True)), []
            for rows in batched(content["data"], _BATCH_CELLS // len(names) + 1, strict=False):
                reading.check_interrupt()
                batches.append(pa.record_batch(list(zip(*rows, strict=True)), schema))
    except (arff.ArffException, ValueError) as error:
        raise BadInput(f"{source.name} cannot be read as ARFF: {error}") from None
    return f"FROM {reading.share(pa.Table.from_batches(batches, schema))}"
