"""The types, and the ops' constraints on them. At run time, a shape is an array of sizes."""

from tenbuf.api import I1, INDEX, DialectType

SHAPE, SIZE, WITNESS, VALUE_SHAPE = "!shape.shape", "!shape.size", "!shape.witness", "!shape.value_shape"
ANY_SHAPE = f"{SHAPE}|ranked-tensor"  # the latter is an extent tensor, such as tensor<?xindex>
ANY_SIZE = f"{SIZE}|index"


class Size(DialectType):
    name = "shape.size"
    storage = INDEX
    is_memref_element = False


class Witness(DialectType):
    name = "shape.witness"
    storage = I1
    is_memref_element = False


TYPES = (Size, Witness)
